"""Confidence intervals for figures that were measured a few times.

The frames of one process share its memory layout, its core and the state of the machine, so they
are not independent. Callers pass one value for each process, or for each whole run.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Student's t at 97.5%, by degrees of freedom. Its logarithm is nearly linear in their inverse.
_FREEDOM = np.array([np.inf, 30, 15, 10, 7, 5, 4, 3, 2.5, 2, 1.5, 1.25, 1])
_T = [1.96, 2.042, 2.131, 2.228, 2.365, 2.571, 2.776, 3.182, 3.575, 4.303, 6.017, 8.014, 12.706]


class Estimate(NamedTuple):
    value: float
    low: float | None
    high: float | None


def student_t(freedom: float) -> float:
    return float(np.exp(np.interp(1 / freedom, 1 / _FREEDOM, np.log(_T))))


def margin(values: Sequence[float]) -> float | None:
    """The factor above and below their geometric mean that holds its 95% interval."""
    if len(values) < 2:
        return None
    return float(np.exp(student_t(len(values) - 1) * np.sqrt(_mean_variance(values))))


def ratio(before: Sequence[float], after: Sequence[float]) -> Estimate:
    """After over before, with Welch's 95% interval."""
    value = float(np.exp(np.log(after).mean() - np.log(before).mean()))
    if min(len(before), len(after)) < 2:
        return Estimate(value, None, None)
    a, b = (_mean_variance(side) + 1e-18 for side in (before, after))
    freedom = (a + b) ** 2 / (a**2 / (len(before) - 1) + b**2 / (len(after) - 1))
    factor = float(np.exp(student_t(freedom) * np.sqrt(a + b)))
    return Estimate(value, value / factor, value * factor)


def _mean_variance(values: Sequence[float]) -> float:
    return float(np.log(values).var(ddof=1) / len(values))
