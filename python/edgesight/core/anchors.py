"""The anchors of one cell of a detector's grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

Side = float | Sequence[float]


class Anchor(NamedTuple):
    x: float  # in cells, from the cell's corner
    y: float
    width: float  # in pixels
    height: float


def cell_anchors(
    sides: Sequence[Side], densities: Sequence[int] | None, offset: float
) -> list[Anchor]:
    """One anchor at `offset` for each side, or an n x n grid of them where its density is n."""
    anchors = []
    for side, density in zip(sides, densities or [1] * len(sides), strict=True):
        width, height = side if isinstance(side, Sequence) else (side, side)
        places = [k / density for k in range(density)] if density > 1 else [offset]
        anchors += [Anchor(x, y, width, height) for y in places for x in places]
    return anchors
