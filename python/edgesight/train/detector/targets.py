"""Decides which cells of the output learn which face."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgesight.train.detector.faces import Faces, Floats
from edgesight.train.detector.network import STRIDES

# The ranges overlap, so that no level has to tell a face's size exactly.
SIZES_BY_STRIDE = {8: (0, 40), 16: (28, 104), 32: (80, np.inf)}
# Cells this near a face's centre learn it: a share of its extent, within limits in cells.
RADIUS_SHARE, RADIUS_LIMITS = 0.3, (0.85, 1.6)


@dataclass(frozen=True)
class Targets:
    """A batch's cells, by image, level, row and column. Lengths are in cells, from its corner."""

    counted: Tensor  # (cells,) whether the score is taught
    positives: Tensor  # (n,) indices of the cells that have a face
    xyxy: Tensor  # (n, 4)
    landmarks: Tensor  # (n, 10); NaN where unknown


@cache
def cell_grid(side: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Each cell's corner (x and y on the first axis), stride, and least and greatest face size."""
    rows = [
        (x, y, stride, *SIZES_BY_STRIDE[stride])
        for stride in STRIDES
        for y in range(0, side, stride)
        for x in range(0, side, stride)
    ]
    columns = np.array(rows, np.float32).T.copy()
    return columns[:2], columns[2], columns[3], columns[4]


def assign(faces: Faces, side: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """For each cell of a square image: its face or -1, and whether its score is taught."""
    corners, strides, smallest, largest = cell_grid(side)
    if not len(faces):
        return np.full(len(strides), -1), np.ones(len(strides), bool)
    centres, extents, sizes = (
        values.astype(np.float32)[..., None]
        for values in (faces.centres, faces.extents, faces.sizes)
    )
    radii = (RADIUS_SHARE * extents).clip(RADIUS_LIMITS[0] * strides, RADIUS_LIMITS[1] * strides)
    distances = np.square((corners + strides / 2 - centres) / radii).sum(axis=1)
    near = (distances < 1) & (smallest <= sizes) & (sizes <= largest)
    wanted = near & ~faces.ignored[:, None]
    positive = wanted.any(axis=0)
    nearest = np.where(wanted, distances, np.inf).argmin(axis=0)
    return np.where(positive, nearest, -1), positive | ~near.any(axis=0)


def make_targets(labels: list[Faces], side: int, device: torch.device) -> Targets:
    corners, strides, _, _ = cell_grid(side)
    counted, positives, points = [], [], []
    for image, faces in enumerate(labels):
        owners, taught = assign(faces, side)
        cells = np.flatnonzero(owners >= 0)
        pixels = np.hstack([faces.xyxy.reshape(-1, 2, 2), faces.landmarks])[owners[cells]]
        points.append((pixels - corners.T[cells, None]) / strides[cells, None, None])
        positives.append(cells + image * len(strides))
        counted.append(taught)
    values = torch.as_tensor(np.concatenate(points), dtype=torch.float32, device=device).flatten(1)
    return Targets(
        counted=torch.as_tensor(np.concatenate(counted), device=device),
        positives=torch.as_tensor(np.concatenate(positives), device=device),
        xyxy=values[:, :4],
        landmarks=values[:, 4:],
    )
