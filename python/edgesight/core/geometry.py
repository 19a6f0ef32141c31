"""Intersection over union."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def box_overlaps(a: NDArray[Any], b: NDArray[Any], edge: float = 0) -> NDArray[np.float64]:
    """(len(a), len(b)), for corners. `edge` is 1 where both corners count as pixels of the box."""
    return paired_overlaps(a[:, None], b[None], edge)


def paired_overlaps(a: NDArray[Any], b: NDArray[Any], edge: float = 0) -> NDArray[np.float64]:
    """Of each box in `a` with the one at its place in `b`."""
    a, b = (np.moveaxis(x.astype(np.float64), -1, 0) for x in (a, b))
    width = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]) + edge, 0)
    height = np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]) + edge, 0)
    areas = [(x[2] - x[0] + edge) * (x[3] - x[1] + edge) for x in (a, b)]
    shared = width * height
    return np.asarray(shared / np.maximum(areas[0] + areas[1] - shared, 1e-12))
