"""`edgesight bench`."""

from __future__ import annotations

import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from edgesight import __version__
from edgesight.backends import BACKENDS, DELEGATE_PREFIX, PRECISIONS
from edgesight.cli.common import device_option, echo, parse_sides, with_progress
from edgesight.cli.report_files import ReportFiles, file_options
from edgesight.core.errors import ImageError, ModelError
from edgesight.core.tables import printable
from edgesight.core.workers import MOST_THREADS
from edgesight.media.images import read_samples
from edgesight.tools.bench import plan, report
from edgesight.tools.bench.board import describe_machine
from edgesight.tools.bench.privacy import scrub
from edgesight.tools.bench.result_files import to_json
from edgesight.tools.bench.results import Outcome, Result
from edgesight.tools.bench.scenarios import SCENARIOS
from edgesight.tools.bench.scenes import SCENES, name_images, pick_images
from edgesight.tools.bench.sensors import Sensors
from edgesight.tools.bench.sweep import Effort, Sweep

DEFAULT_BUDGET = 45.0  # leaves a slow board time to start Python and to write the results


def _between(low: float, high: float) -> Any:
    def number(text: str) -> float:
        if not low <= float(text) <= high:  # unlike click's range, this refuses NaN
            raise ValueError(f"{text} is not from {low:g} to {high:g}")
        return float(text)

    return number


_many = partial(click.option, multiple=True)


@click.command()
@_many("--model", "-m", "sources", help="A name, a manifest or a bundle.")
@_many("--backend", "backends", type=click.Choice(BACKENDS))
@_many("--precision", "precisions", type=click.Choice(PRECISIONS))
@_many("--threads", type=click.IntRange(1, MOST_THREADS))
@_many("--size", "sizes", type=parse_sides, metavar="WxH", help="The frame. Default: 640x480.")
@_many("--scene", "scenes", type=click.Choice(SCENES), help="The sample photo, or tiles of it.")
@_many("--scenario", "scenarios", type=click.Choice(list(SCENARIOS)))
@_many("--rate", "rates", type=_between(0.1, 1e4), help="Frames a second when paced. Default: 30.")
@click.option("--images", type=click.Path(exists=True, path_type=Path), help="Up to 8 are used.")
@device_option
@click.option("--seconds", type=_between(0.01, 3600), help="Timed in each process.")
@click.option("--repeats", type=click.IntRange(1, 100), help="Processes for each case.")
@click.option("--budget", type=_between(1, math.inf), help="Seconds for everything.")
@click.option("--label", default="", help="A name for this result, such as a commit.")
@file_options
def bench(
    sources: tuple[str, ...],
    images: Path | None,
    device: str,
    seconds: float | None,
    repeats: int | None,
    budget: float | None,
    label: str,
    **options: Any,
) -> None:
    """Measure speed, memory and the state of the board, and check the answers.

    With no options, it tours the installed models within a minute. The options from --model to
    --rate can be repeated, and every combination is run.
    """
    started = time.monotonic()
    files = ReportFiles(*(options.pop(key) for key in ("json", "csv", "markdown", "report")))
    axes, touring = plan.Axes(**options), not any(options.values())
    picked = pick_images(images) if images else []
    files.check([*picked, *map(Path, sources)])
    paths = list(filter(_readable, picked))
    if picked and not paths:
        raise SystemExit(1)
    scene = name_images(paths) if paths else None

    models = plan.name_models(sources or plan.installed_models())
    if not sources and (paths or not touring):
        detectors = [(name, x) for name, x in models.items() if x.kind == "face"]
        if "litert" in axes.backends or device.startswith(DELEGATE_PREFIX):
            detectors = list(plan.name_models(plan.litert_models()).items()) or detectors
        models = dict(detectors if touring else detectors[:1])
    if not models:
        raise ModelError("no model is installed; run `edgesight models get --all`")
    if touring and device == "cpu":
        cases = plan.tour(models, device, scene, vary_all=bool(sources))
    else:
        cases = plan.cross(models, axes, device, scene)
    if touring and not (sources or seconds or repeats):
        budget = budget or DEFAULT_BUDGET

    sensors = Sensors()
    machine, date = describe_machine(sensors), time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
    effort = Effort(seconds, repeats, (budget or math.inf) - (time.monotonic() - started))
    with tempfile.TemporaryDirectory() as scratch:
        sweep = Sweep(models, paths, effort, sensors, Path(scratch))
        steps = sum(map(effort.repeats_for, cases))
        for _ in with_progress(sweep.run(cases, skip_twins=touring), steps, "process"):
            pass
    order = list(models)
    outcomes = sorted(sweep.outcomes.values(), key=lambda x: order.index(x.case.model))
    named_device = scrub(device) if device.startswith(DELEGATE_PREFIX) else device
    stored = tuple(
        replace(x, case=replace(x.case, device=named_device), message=scrub(x.message))
        for x in outcomes
    )
    result = Result(__version__, date, machine, label, stored)
    files.write(
        report.title(result),
        partial(report.sections, result),
        report.records(result),
        partial(to_json, result),
    )

    for name in dict.fromkeys(sensors.stuck):
        echo(f"The sensor {printable(name)} got stuck, and was given up on", err=True)
    named = {"model": models if sources else (), "backend": axes.backends}
    problems = _problems(outcomes, named | {"precision": axes.precisions})
    for problem in problems:
        echo(f"Error: {printable(problem)}", err=True)
    if problems or paths != picked:
        raise SystemExit(1)


def _readable(path: Path) -> bool:
    try:
        read_samples(path)
    except ImageError as error:
        echo(f"Error: {printable(error)}", err=True)
        return False
    return True


def _problems(outcomes: Sequence[Outcome], named: dict[str, Any]) -> list[str]:
    """Failures, and why something that was asked for never ran. The messages keep their paths."""
    groups = [outcomes] + [
        [x for x in outcomes if getattr(x.case, axis) == value]
        for axis, values in named.items()
        for value in values
    ]
    bad = [x for x in outcomes if x.failed]
    bad += [group[0] for group in groups if not any(x.runs for x in group)]
    return list(dict.fromkeys(f"{x.case.model} on {x.case.backend}: {x.message}" for x in bad))
