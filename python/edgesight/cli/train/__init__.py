"""edgesight train"""

import click

from edgesight.cli.train.detector import detector
from edgesight.cli.train.ear import ear


@click.group(commands=[detector, ear], context_settings={"show_default": True})
def train() -> None:
    """Train a model. Needs the [train] extra."""
