"""Scores all pairs of embeddings, person by person, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgesight.core.errors import DataError

CURVE_IMAGES = 5  # enrolled for each person when a false-match curve is measured
BINS = 1 << 16
_BLOCK_ROWS = 100 * CURVE_IMAGES

Floats = NDArray[np.floating[Any]]


def by_person(people: ArrayLike) -> tuple[list[Any], NDArray[np.intp], NDArray[np.intp]]:
    """The labels, the order that puts each one's rows together, and where those runs lie."""
    labels, index, counts = np.unique(np.asarray(people), return_inverse=True, return_counts=True)
    if len(labels) < 2:
        raise DataError(f"scoring needs two or more people, not {len(labels)}")
    return labels.tolist(), np.argsort(index, kind="stable"), np.append(0, np.cumsum(counts))


def unit_rows(embeddings: ArrayLike, order: NDArray[np.intp]) -> Floats:
    rows = np.asarray(embeddings, np.float32)
    if rows.ndim != 2 or len(rows) != len(order):
        raise DataError(f"{len(order)} labels need as many embeddings, not the shape {rows.shape}")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise DataError("some embeddings are zero or not finite")
    unit: Floats = (rows / lengths)[order]
    return unit


def score_blocks(
    enrolled: Floats, probes: Floats, bounds: NDArray[np.intp]
) -> Iterator[tuple[int, int, Iterator[tuple[int, Floats]]]]:
    """For each person's run of rows: its blocks of scores against all probes, by first row.

    People with few images share one product, and those with many take several.
    """
    held, held_from = enrolled[:0], 0

    def blocks(start: int, stop: int) -> Iterator[tuple[int, Floats]]:
        nonlocal held, held_from
        for first in range(start, stop, _BLOCK_ROWS):
            last = min(first + _BLOCK_ROWS, stop)
            if last > held_from + len(held):
                end = bounds[np.searchsorted(bounds, first + _BLOCK_ROWS, "right") - 1]
                held, held_from = enrolled[first : max(end, last)] @ probes.T, first
            yield first, held[first - held_from : last - held_from]

    for start, stop in pairwise(bounds.tolist()):
        yield start, stop, blocks(start, stop)


def histogram(cosines: Floats) -> NDArray[np.intp]:
    bins = ((cosines + 1) * (BINS / 2)).astype(np.int32).ravel()
    return np.bincount(bins.clip(0, BINS - 1, out=bins), minlength=BINS)
