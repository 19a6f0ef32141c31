"""`edgesight eval`."""

from __future__ import annotations

import click

from edgesight.cli.evaluate.ears import ears
from edgesight.cli.evaluate.fddb import fddb
from edgesight.cli.evaluate.models import models
from edgesight.cli.evaluate.wider import wider


@click.group(name="eval", commands=[wider, fddb, models, ears])
def evaluate() -> None:
    """Score a model on a public data set."""
