"""Turns a model's false-match curve into the score that a match must exceed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from edgesight.core.errors import ModelError

CURVE_IMAGES = 5  # enrolled for each person when the curve was measured
FALSE_MATCH_RATE = 0.01

_STEEP_SLOPE = 0.3  # of z for each decade of the rate, where a curve is too short to show one

Curve = Sequence[Sequence[float]]


def chances(image_counts: ArrayLike) -> float:
    """How many people with five images would match a stranger at least as often as these do.

    The best of n images passes a score at most n / 5 times as often as the best of five, and
    with fewer than five no more often. Over people, the rates at most add up.
    """
    return float(np.maximum(image_counts, CURVE_IMAGES).sum() / CURVE_IMAGES)


def score_at(curve: Curve, rate: float) -> float:
    """The score that strangers exceed at `rate`, against one person with five images."""
    if not len(curve):
        raise ModelError("this model has no false-match curve, so it needs a fixed threshold")
    rates, scores = np.array(curve, float).T
    rarity, wanted = -np.log10(rates), -np.log10(rate)
    # Fisher's z has no upper end, so no straight line in it leads past a cosine of 1.
    z = np.arctanh(scores.clip(-0.999999, 0.999999))
    if wanted <= rarity[-1]:
        return float(np.tanh(np.interp(wanted, rarity, z)))
    # Past the curve the tail is taken as exponential, at the steepest slope to the last point.
    slope = ((z[-1] - z[:-1]) / (rarity[-1] - rarity[:-1])).max(initial=0) or _STEEP_SLOPE
    return float(np.tanh(z[-1] + slope * (wanted - rarity[-1])))
