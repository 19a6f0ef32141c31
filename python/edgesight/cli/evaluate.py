"""`edgesight eval`."""

from __future__ import annotations

import click

from edgesight.cli.evaluate_ears import ears
from edgesight.cli.evaluate_fddb import fddb
from edgesight.cli.evaluate_models import models
from edgesight.cli.evaluate_wider import wider


@click.group(name="eval", commands=[wider, fddb, models, ears])
def evaluate() -> None:
    """Score a model on a public data set."""
