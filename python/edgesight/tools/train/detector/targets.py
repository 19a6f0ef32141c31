"""Decides which cells of the output learn which face."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from edgesight.tools.train.detector.faces import Faces, Floats
from edgesight.tools.train.detector.network import STRIDES

# The ranges overlap, so that no level has to tell a face's size exactly.
SIZES_BY_STRIDE = {8: (0, 40), 16: (24, 104), 32: (72, np.inf)}
# Cells this near a face's centre learn it: a share of its extent, within limits in cells.
RADIUS_SHARE, RADIUS_LIMITS = 0.3, (0.85, 1.5)
NEIGHBOURS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Targets:
    """A batch's cells are numbered by image, level, row and column."""

    side: int
    labels: list[Faces]  # of each image
    faces: Faces  # of all images
    positives: Indices  # the cells that learn a face
    owners: Indices  # and which of `faces` that is
    ignored: Indices  # cells whose score is not taught

    def grid_at(self, cells: Indices) -> tuple[Floats, Floats]:
        """The cells' corners, (n, 2), and strides, (n, 1)."""
        grid = cell_grid(self.side)
        rows = grid[cells % len(grid)]
        return rows[:, :2], rows[:, 2:]


@cache
def cell_grid(side: int) -> Floats:
    """A row of x, y and stride for each cell of one image."""
    return np.array(
        [(x, y, s) for s in STRIDES for y in range(0, side, s) for x in range(0, side, s)],
        np.float32,
    )


def make_targets(labels: list[Faces], side: int) -> Targets:
    """For a batch of square images. A cell that is near several faces takes the nearest."""
    faces = Faces.concatenate(labels)
    first_cells = np.repeat(np.arange(len(labels)) * len(cell_grid(side)), list(map(len, labels)))
    candidates = []
    for stride, (smallest, largest) in SIZES_BY_STRIDE.items():
        centres, width = faces.centres[:, None] / stride, side // stride
        around = np.floor(centres).astype(np.intp) + NEIGHBOURS
        radii = (RADIUS_SHARE * faces.extents[:, None] / stride).clip(*RADIUS_LIMITS)
        distances = np.square((around + 0.5 - centres) / radii).sum(axis=2)
        near = (distances < 1) & ((around >= 0) & (around < width)).all(axis=2)
        near &= ((smallest <= faces.sizes) & (faces.sizes <= largest))[:, None]
        owners = near.nonzero()[0]
        candidates.append(
            (first_cells[owners] + around[near] @ (1, width), owners, distances[near])
        )
        first_cells = first_cells + width * width
    cells, owners, distances = map(np.concatenate, zip(*candidates, strict=True))
    order = np.lexsort((distances, faces.ignored[owners]))
    cells, firsts = np.unique(cells[order], return_index=True)
    owners = owners[order[firsts]]
    ignored = faces.ignored[owners]
    return Targets(side, labels, faces, cells[~ignored], owners[~ignored], cells[ignored])
