"""`edgesight eval models`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from edgesight._core import Task
from edgesight.backends import PRECISIONS
from edgesight.cli.common import echo, json_option, plot_option, threads_option
from edgesight.cli.evaluate.runs import detect_all, folder_argument
from edgesight.core.errors import ArgumentError, require_onnx
from edgesight.core.references import ModelReference
from edgesight.evaluate import wider
from edgesight.evaluate.plots import save_plot
from edgesight.evaluate.precision import Matches
from edgesight.evaluate.runs import Trial
from edgesight.tools.bench.document import Section, as_markdown, as_text
from edgesight.zoo.catalog import manifest_paths
from edgesight.zoo.inspection import task_of

_HEADER = (
    *("Model", "Precision", "Parameters", "Conv layers", "MFLOPs, VGA", "MFLOPs, mean"),
    *("AP", "Published AP", "AP 0.5:0.95", "Network ms", "Post ms"),
)


@click.command()
@folder_argument
@click.option(
    "--model", "-m", "names", multiple=True, help="A name or a manifest. Default: every detector."
)
@click.option(
    "--precision",
    "precisions",
    type=click.Choice(PRECISIONS),
    multiple=True,
    default=["auto"],
    show_default=True,
    help="Repeat it for a row each.",
)
@click.option(
    "--every", type=click.IntRange(1), default=1, metavar="N", help="Use every Nth image."
)
@threads_option
@json_option
@click.option("--markdown", is_flag=True, help="Print the table as Markdown.")
@plot_option
def models(
    folder: Path,
    names: tuple[str, ...],
    precisions: tuple[str, ...],
    every: int,
    threads: int,
    as_json: bool,
    markdown: bool,
    plot: Path | None,
) -> None:
    """Compare detectors on WIDER FACE: parameters, FLOPs, AP and time.

    FOLDER is as for `eval wider`. The plot shows AP against cost.
    """
    require_onnx("comparing")
    from edgesight.evaluate import comparison

    if packed := next((name for name in names if ModelReference.of(name).is_packed), None):
        raise ArgumentError(f"{packed}: it has no graph to count; name its model")
    labels = wider.read_labels(folder)
    present = wider.present_images(folder, labels)[::every]
    trials = [
        Trial(name, size="published", precision=precision)
        for name in names or [name for name in manifest_paths() if task_of(name) == Task.BOXES]
        for precision in precisions
    ]
    outcomes = detect_all(trials, [path for path, _ in present], threads)
    read = {path: x.size for (path, _), x in zip(present, outcomes, strict=True) if x.size}
    echo("Timing each model on one thread", err=True)
    rows = []
    for n, ms in enumerate(comparison.time_stages(trials, list(read))):
        matches = Matches([image for _, image in present], (x.found[n][0] for x in outcomes))
        rows.append(comparison.describe(trials[n], matches, list(read.values()), ms))
    rows.sort(key=lambda row: row["flops"]["mean"])

    if as_json:
        counts = {"images": len(present), "images_in_set": len(labels)}
        click.echo(json.dumps(counts | {"unscored": len(present) - len(read), "models": rows}))
    else:
        title = f"{len(present):,} of the set's {len(labels):,} images; timed with {rows[0]['isa']}"
        table = [Section(title, _HEADER, list(map(_cells, rows)))]
        click.echo(as_markdown("Detectors on WIDER FACE", table) if markdown else as_text(table))
    if plot:
        save_plot(plot, comparison.cost_panels(rows))
    if len(read) < len(present):
        raise SystemExit(1)


def _cells(row: dict[str, Any]) -> list[str]:
    def levels(ap: dict[str, float] | None) -> str:
        return " / ".join(f"{x:.3f}".removeprefix("0") for x in (ap or {}).values())

    at_least = "+" if row["flops"]["uncounted"] else ""
    return [
        row["model"],
        row["precision"],
        f"{row['params']:,}",
        str(row["conv_layers"]),
        *(f"{row['flops'][key] / 1e6:,.0f}{at_least}" for key in ("vga", "mean")),
        *(levels(row[key]) for key in ("ap", "published_ap", "ap_50_95")),
        f"{row['ms']['network']:.2f}",
        f"{row['ms']['post_processing']:.3f}",
    ]
