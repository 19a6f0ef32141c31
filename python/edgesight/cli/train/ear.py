"""edgesight train ear"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from edgesight.cli.common import FOLDER, NEW_FOLDER
from edgesight.cli.train.options import (
    positive_number,
    require_extra,
    run_options,
)


def fraction(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise ValueError(f"{text} is not from 0 to below 1")
    return float(text)


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--output", "-o", type=NEW_FOLDER, default="ear-run", help="The run's folder.")
@click.option(
    "--recipe",
    type=click.Choice(["quick", "paper"]),
    default="quick",
    help="It sets the defaults below: quick's, then the paper's.",
)
@click.option(
    "--init",
    metavar="MODEL",
    help="An ear model's name or manifest to fine-tune, or the .safetensors file of timm's "
    "edgenext_xx_small.in1k.  [default: random weights]",
)
@click.option("--epochs", type=positive_number, metavar="NUMBER", help="[default: 10; 1200]")
@click.option(
    "--prelude",
    type=(click.IntRange(32, 256), positive_number),
    multiple=True,
    metavar="SIDE EPOCHS",
    help="First train a network of half the cost on crops of this side. Repeatable.",
)
@click.option("--batch-size", type=click.IntRange(min=2), help="[default: 64; 256]")
@click.option(
    "--learning-rate",
    type=positive_number,
    metavar="NUMBER",
    help="Its peak.  [default: 0.002; 0.003; 0.0002 to fine-tune]",
)
@click.option(
    "--loss",
    type=click.Choice(["cosface", "softmax", "arcface"]),
    help="[default: cosface; softmax]",
)
@click.option("--label-smoothing", type=fraction, metavar="NUMBER", help="[default: 0.1]")
@click.option(
    "--edgeface-gamma",
    type=click.Choice(["0.5", "0.6", "0.7"]),
    help="Train the paper's control, EdgeFace-XS, with this gamma in every linear layer.",
)
@click.option(
    "--validation-people",
    type=click.IntRange(min=2),
    help="How many to hold out for the threshold.  [default: 15%]",
)
@run_options
def ear(
    folder: Path,
    output: Path,
    recipe: str,
    edgeface_gamma: str | None,
    validation_people: int | None,
    device: str,
    threads: int,
    **changes: Any,
) -> None:
    """Train an ear model on DIR, which has one subfolder of cropped ears for each person, and
    print the path of its manifest.

    To resume an interrupted run, repeat the command.
    """
    require_extra()
    from edgesight.tools.train.ear.recipe import make_recipe
    from edgesight.tools.train.ear.run import train_ear

    gamma = float(edgeface_gamma) if edgeface_gamma else None
    settings = make_recipe(recipe, edgeface_gamma=gamma, **changes)
    click.echo(train_ear(folder, settings, output, validation_people, device, threads))
