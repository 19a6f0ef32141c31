"""What the training commands share."""

import math

import click

from edgesight.cli.common import with_options
from edgesight.core.errors import import_optional

COUNT = click.IntRange(min=1)


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(f"{text} is not a positive number")
    return float(text)


def require_extra() -> None:
    for module in ("torch", "cv2"):
        import_optional(module, "train")


run_options = with_options(
    click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For weights and crops."
    ),
    click.option("--device", default="cpu", help="A torch device, such as cuda."),
    click.option("--threads", type=COUNT, default=1, help="Cores for torch."),
)
