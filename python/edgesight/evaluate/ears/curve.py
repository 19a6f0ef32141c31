"""Measures how often strangers reach each score."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from edgesight.evaluate.ears.pairs import (
    BINS,
    CURVE_IMAGES,
    by_person,
    histogram,
    score_blocks,
    unit_rows,
)

_CURVE_RATES = (0.1, 0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6)


def false_match_curve(embeddings: ArrayLike, people: ArrayLike) -> list[tuple[float, float]]:
    """(rate, score), rate falling: the best of five images that strangers exceed at that rate.

    The rates reach 1%, and beyond it only as far as there are people and images to tell.
    """
    _, order, bounds = by_person(people)
    rows = unit_rows(embeddings, order)
    shuffle = np.random.default_rng(0).permutation  # neighbouring files are often near copies
    counts = np.diff(bounds)
    rows = rows[np.concatenate([a + shuffle(b - a) for a, b in pairwise(bounds)])]
    shares = np.zeros(BINS)
    for start, stop, blocks in score_blocks(rows, rows, bounds):
        size, found = min(CURVE_IMAGES, stop - start), np.zeros(BINS)
        for _, scores in blocks:
            if sets := len(scores) // size:
                best = scores[: sets * size].reshape(sets, size, -1).max(1)
                found += histogram(best) - histogram(best[:, start:stop])
        if found.any():
            # Five images match a stranger at most five times as often as one does.
            shares += found / found.sum() * CURVE_IMAGES / size / len(counts)
    above = np.cumsum(shares[::-1])
    # A rate rests on enough trials, and on more than one pair of people who look alike.
    lowest = min(0.01, max(20 / len(rows), 0.2 / len(counts)) / (len(counts) - 1))
    return [
        (rate, round(1 - 2 * int(np.searchsorted(above, rate, "right")) / BINS, 5))
        for rate in _CURVE_RATES
        if rate >= lowest
    ]
