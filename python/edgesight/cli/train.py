"""edgesight train"""

from __future__ import annotations

import math
from pathlib import Path

import click

from edgesight.errors import import_optional

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(f"{text} is not a positive number")
    return float(text)


@click.group()
def train() -> None:
    """Train a model. Needs the [train] extra."""


@train.command(context_settings={"show_default": True})
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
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
@click.option("--teacher", default="yunet-n", help="The model that gives boxes and landmarks.")
@click.option("--init", type=FILE, help="Float weights (.npz) to start from, not random ones.")
@click.option("--steps", type=COUNT, default=200_000, help="Batches to learn from.")
@click.option("--batch-size", type=COUNT, default=4, help="512x512 mosaics in a batch.")
@click.option(
    "--learning-rate", type=positive_number, default=0.003, metavar="NUMBER", help="Its peak."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For weights and crops.")
@click.option("--device", default="cpu", help="A torch device, such as cuda.")
@click.option("--threads", type=COUNT, default=1, help="Cores for torch.")
def detector(
    output: Path,
    labelled: tuple[tuple[Path, Path], ...],
    unlabelled: tuple[Path, ...],
    shares: tuple[float, ...],
    teacher: str,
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
    for module in ("torch", "cv2"):
        import_optional(module, "train")
    from edgesight.train.detector.loop import Recipe
    from edgesight.train.detector.run import train_detector
    from edgesight.train.detector.sources import Source

    sources = [
        Source(folder, labels, share)
        for (folder, labels), share in zip(folders, shares or [1.0] * len(folders), strict=True)
    ]
    recipe = Recipe(steps, batch_size, learning_rate, seed)
    click.echo(train_detector(sources, recipe, output, teacher, init, device, threads))
