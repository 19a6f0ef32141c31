"""edgesight train detector"""

from __future__ import annotations

from pathlib import Path

import click

from edgesight.cli.common import FILE, FOLDER, NEW_FOLDER
from edgesight.cli.train.options import (
    COUNT,
    positive_number,
    require_extra,
    run_options,
)


@click.command()
@click.argument("output", type=NEW_FOLDER)
@click.option(
    "--labelled",
    type=(FOLDER, FILE),
    multiple=True,
    metavar="FOLDER LABELS",
    help="Images, and their boxes in WIDER FACE's text format. Repeatable.",
)
@click.option(
    "--unlabelled", type=FOLDER, multiple=True, help="Images for the teacher to label. Repeatable."
)
@click.option(
    "--share",
    "shares",
    type=positive_number,
    multiple=True,
    metavar="NUMBER",
    help="How often a folder is drawn from: one for each, labelled first.  [default: equal]",
)
@click.option(
    "--teacher",
    "teachers",
    multiple=True,
    default=["retinaface-mnet", "yunet-n"],
    help="A model to learn from. Repeatable: the first gives labels, and all give hints.",
)
@click.option("--init", type=FILE, help="Float weights (.npz) to start from, not random ones.")
@click.option("--steps", type=COUNT, default=200_000, help="Batches to learn from.")
@click.option("--batch-size", type=COUNT, default=4, help="512x512 mosaics in a batch.")
@click.option(
    "--learning-rate", type=positive_number, default=0.003, metavar="NUMBER", help="Its peak."
)
@run_options
def detector(
    output: Path,
    labelled: tuple[tuple[Path, Path], ...],
    unlabelled: tuple[Path, ...],
    shares: tuple[float, ...],
    teachers: tuple[str, ...],
    init: Path | None,
    steps: int,
    batch_size: int,
    learning_rate: float,
    seed: int,
    device: str,
    threads: int,
) -> None:
    """Train a face detector in the folder OUTPUT, and print the path of its manifest.

    To resume an interrupted run, repeat the command.
    """
    folders = [*labelled, *((folder, None) for folder in unlabelled)]
    if not folders:
        raise click.UsageError("give images with --labelled or --unlabelled")
    if shares and len(shares) != len(folders):
        raise click.UsageError(f"give --share once for each of the {len(folders)} folders")
    require_extra()
    from edgesight.tools.train.detector.loop import DetectorRecipe
    from edgesight.tools.train.detector.run import train_detector
    from edgesight.tools.train.detector.sources import TrainingFolder

    sources = [
        TrainingFolder(folder, labels, share)
        for (folder, labels), share in zip(folders, shares or [1.0] * len(folders), strict=True)
    ]
    recipe = DetectorRecipe(steps, batch_size, learning_rate, seed)
    click.echo(train_detector(sources, recipe, output, teachers, init, device, threads))
