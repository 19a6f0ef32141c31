"""Whether a case's answers are those of the portable fp32 path."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgesight.core.geometry import box_overlaps
from edgesight.tools.bench.results import Check


class _Tolerance(NamedTuple):
    overlap: float
    confidence: float
    landmarks: float  # of the box's longer side
    share: float
    cosine: float


# In int8, NMS may keep a neighbouring anchor's box for the same face.
_FLOAT = _Tolerance(overlap=0.8, confidence=0.01, landmarks=0.1, share=0.98, cosine=0.999)
_INT8 = _Tolerance(overlap=0.6, confidence=0.2, landmarks=0.2, share=0.9, cosine=0.9)


def check_answers(answers: list[Any], reference: dict[str, Any], precision: str) -> Check | None:
    """None if neither side has a face to compare."""
    limits = _INT8 if precision == "int8" else _FLOAT
    if reference["threshold"] is None:
        found, expected = np.array(answers), np.array(reference["answers"])
        # Both are of unit length, so this is the cosine; a wrong length lowers it too.
        cosine = 1 - ((found - expected) ** 2).sum(1).max() / 2
        return Check(float(np.nan_to_num(cosine, nan=-1, neginf=-1)), limits.cosine)
    verdicts = [
        agrees
        for found, expected in zip(answers, reference["answers"], strict=True)
        for agrees in _face_verdicts(found, expected, reference["threshold"], limits)
    ]
    if not verdicts:
        return None
    return Check(sum(verdicts) / len(verdicts), limits.share, sum(map(len, answers)))


def _face_verdicts(
    found: list[list[float]], expected: list[list[float]], threshold: float, limits: _Tolerance
) -> list[bool]:
    """One for each face found, and for each that was missed though well above the threshold."""
    rows, taken = np.array(expected), np.zeros(len(expected), bool)
    verdicts = []
    for face in np.array(found):
        fitting = np.flatnonzero(_fits(face, rows, limits) & ~taken)
        taken[fitting[:1]] = True
        verdicts.append(len(fitting) > 0)
    sure = np.array([row[0] >= threshold + limits.confidence for row in expected], bool)
    return verdicts + [False] * int((sure & ~taken).sum())


def _fits(face: NDArray[Any], rows: NDArray[Any], limits: _Tolerance) -> NDArray[np.bool_]:
    if rows.shape[1:] != face.shape:
        return np.zeros(len(rows), bool)
    errors = np.abs(rows - face)
    sides = (rows[:, 4:6] - rows[:, 2:4]).max(1)
    return np.asarray(
        (errors[:, 0] <= limits.confidence)
        & (errors[:, 1] == 0)
        & (box_overlaps(rows[:, 2:6], face[None, 2:6])[:, 0] >= limits.overlap)
        & (errors[:, 6:].max(1, initial=0) <= limits.landmarks * sides)
    )
