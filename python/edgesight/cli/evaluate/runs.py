"""What `eval wider` and `eval fddb` share: getting the detections, and printing their cost."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edgesight.cli.common import (
    FOLDER,
    NEW_FOLDER,
    Command,
    detector_options,
    echo,
    json_option,
    plot_option,
    with_options,
    with_progress,
)
from edgesight.core.errors import ArgumentError, DataError
from edgesight.core.tables import format_table, printable
from edgesight.evaluate.listings import NOTHING, Scored
from edgesight.evaluate.runs import ImageOutcome, Size, Trial, detect_images

folder_argument = click.argument("folder", type=FOLDER)


def run_options(command: Command) -> Command:
    return with_options(
        folder_argument,
        json_option,
        plot_option,
        click.option(
            "--results",
            type=click.Path(exists=True, path_type=Path),
            help="Score these result files instead of a model.",
        ),
        click.option(
            "--save-results",
            type=NEW_FOLDER,
            help="Write the official result files into this new or empty folder.",
        ),
        detector_options(size="published"),
    )(command)


@dataclass
class Findings:
    name: str
    settings: dict[str, Any]
    stages: dict[str, Sequence[Scored]]  # what is found in each image, up to each stage
    unscored: int  # images that failed or have no results; their faces count as missed
    sizes: list[Size | None] = field(default_factory=list)
    trial: Trial | None = None
    seconds: float = 0

    @property
    def final(self) -> Sequence[Scored]:
        return list(self.stages.values())[-1]


def detect_all(trials: Sequence[Trial], paths: Sequence[Path], threads: int) -> list[ImageOutcome]:
    outcomes = []
    for outcome in with_progress(detect_images(trials, paths, threads), len(paths), "image"):
        if outcome.error:
            echo(f"Error: {printable(outcome.error)}", err=True)
        outcomes.append(outcome)
    if all(outcome.error for outcome in outcomes):
        raise DataError("every image failed")
    return outcomes


def run_model(paths: Sequence[Path], output: Path | None, threads: int, **options: Any) -> Findings:
    if (options["min_face"] or options["max_pixels"]) and not _given("size"):
        options["size"] = "auto"
    trial = Trial(**options)
    if output:
        output.mkdir(parents=True, exist_ok=True)
        if any(output.iterdir()):
            raise ArgumentError(f"{output} is not empty; results need a folder of their own")
    start = time.perf_counter()
    outcomes = detect_all([trial], paths, threads)
    detector = trial.detector
    settings = {"model": detector.name, "backend": detector.backend}
    settings |= {"precision": detector.precision, "size": options["size"]}
    sizing = {name: options[name] for name in ("min_face", "max_pixels", "flip") if options[name]}
    if trial.scales != [1]:
        sizing["scales"] = trial.scales
    thresholds = {name: getattr(detector, name) for name in ("score_threshold", "nms_threshold")}
    found = zip(*(outcome.found[0] for outcome in outcomes), strict=True)
    return Findings(
        detector.name,
        settings | sizing | thresholds,
        dict(zip(trial.stages, found, strict=True)),
        sum(outcome.error is not None for outcome in outcomes),
        [outcome.size for outcome in outcomes],
        trial,
        time.perf_counter() - start,
    )


def _given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def take_results(
    place: Path, read: Callable[[], Sequence[Scored | None]], options: dict[str, Any]
) -> Findings:
    for option in click.get_current_context().command.params:
        if option.name in {*options, "save_results"} - {"threads"} and _given(option.name or ""):
            raise click.UsageError(f"--results runs no model, so it takes no {option.opts[0]}")
    listed = read()
    missing = sum(found is None for found in listed)
    if missing == len(listed):
        raise DataError(f"{place} has results for none of the images")
    found = [NOTHING if x is None else x for x in listed]
    return Findings(place.resolve().name, {"results": str(place)}, {"": found}, missing)


def print_report(
    findings: Findings,
    images_in_set: int,
    figures: dict[str, Any],
    tables: Sequence[str],
    headline: str,
    score: Callable[[Sequence[Scored]], dict[str, float]],
    as_json: bool,
) -> None:
    """`score` gives the figure named `headline`, for the stages before the last."""
    images = len(findings.final)
    flops = findings.trial and findings.trial.flops(filter(None, findings.sizes))
    scores = [*map(score, list(findings.stages.values())[:-1]), figures[headline]]
    stages: list[dict[str, Any]] = [
        {"adds": name, headline: scores[n], "flops": flops and flops[n]}
        for n, name in enumerate(findings.stages)
    ]
    if as_json:
        report = {"images": images, "images_in_set": images_in_set, "unscored": findings.unscored}
        costs = {"flops": flops and flops[-1], "detection_seconds": round(findings.seconds, 3)}
        details = costs | {"stages": stages} if findings.trial else {}
        click.echo(json.dumps(findings.settings | report | figures | details))
    else:
        settings = (f"{key.replace('_', ' ')} {x}" for key, x in findings.settings.items())
        lines = [
            printable(", ".join(settings)),
            f"{images:,} of the set's {images_in_set:,} images",
        ]
        if flops:
            lines.append(_flops_line(**flops[-1]))
        by_stage = [_stage_table(stages, headline)] if len(stages) > 1 else []
        click.echo("\n\n".join(["\n".join(lines), *tables, *by_stage]))
    if findings.unscored:
        cause = "failed" if findings.trial else "have no results"
        echo(
            f"{findings.unscored:,} of {images:,} images {cause}; their faces count as missed", True
        )


def _flops_line(mean: int, largest: int, uncounted: list[str]) -> str:
    left_out = printable(f", not counting {', '.join(uncounted)}") if uncounted else ""
    return f"MFLOPs an image: mean {mean / 1e6:,.1f}, largest {largest / 1e6:,.1f}{left_out}"


def _stage_table(stages: Sequence[dict[str, Any]], headline: str) -> str:
    columns = {name: ([x[headline][name] for x in stages], ".4f") for name in stages[0][headline]}
    if stages[0]["flops"]:
        columns["MFLOPs"] = [x["flops"]["mean"] / 1e6 for x in stages], ",.0f"
    rows = [[stage["adds"]] for stage in stages]
    for values, style in columns.values():
        for n, row in enumerate(rows):
            row += [f"{values[n]:{style}}", f"{values[n] - values[n - 1]:+{style}}" if n else ""]
    return format_table(["adding", *(x for name in columns for x in (name, "change"))], rows)
