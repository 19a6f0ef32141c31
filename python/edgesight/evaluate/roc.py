"""Discrete and continuous ROC, by FDDB's protocol."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgesight.core.errors import import_optional
from edgesight.evaluate.listings import Scored

Floats = NDArray[np.float64]

MOST_FALSE_POSITIVES = 2000
_REGIONS_AT_ONCE = 256


class Roc(NamedTuple):
    """From a threshold that passes nothing, through each score, to MOST_FALSE_POSITIVES."""

    false_positives: Floats
    discrete: Floats
    continuous: Floats

    def rates_at(self, false_positives: int) -> dict[str, float]:
        """At the lowest threshold that has no more false positives than this."""
        at = np.flatnonzero(self.false_positives <= false_positives)[-1]
        return {"discrete": float(self.discrete[at]), "continuous": float(self.continuous[at])}


def _spans(regions: NDArray[Any], size: tuple[int, int]) -> tuple[Floats, Floats]:
    """Where each region starts and ends in each row of the image, in whole pixels.

    The official tool draws masks: centres and corners are rounded, radii are cut to whole numbers,
    and the outline belongs to the region.
    """
    rows = np.arange(size[1])
    columns = regions.astype(np.float64).T[..., None]
    if len(columns) == 4:
        left, top, right, bottom = np.rint(columns)
        inside = (top <= rows) & (rows <= bottom)
    else:
        major, minor = np.trunc(abs(columns[:2])) + 0.5
        cos, sin = np.cos(columns[2]), np.sin(columns[2])
        x, y = np.rint(columns[3:])
        reach = (major * sin) ** 2 + (minor * cos) ** 2  # half the height, squared
        room = reach - (rows - y) ** 2
        middle = x + (rows - y) * sin * cos * (major**2 - minor**2) / reach
        half = major * minor * np.sqrt(np.maximum(room, 0)) / reach
        left, right, inside = np.ceil(middle - half), np.floor(middle + half), room >= 0
    starts = np.clip(left, 0, size[0])
    return starts, np.where(inside, np.clip(right + 1, starts, size[0]), starts)


def region_overlaps(regions: NDArray[Any], faces: NDArray[Any], size: tuple[int, int]) -> Floats:
    """(regions, faces): intersection over union of the pixels that lie in the image."""
    overlaps = np.zeros((len(regions), len(faces)))
    face_spans = list(zip(*_spans(faces, size), strict=True))
    for at in range(0, len(regions), _REGIONS_AT_ONCE):
        starts, ends = _spans(regions[at : at + _REGIONS_AT_ONCE], size)
        areas = (ends - starts).sum(1)
        for face, (start, end) in enumerate(face_spans):
            shared = np.maximum(np.minimum(ends, end) - np.maximum(starts, start), 0).sum(1)
            union = np.maximum(areas + (end - start).sum() - shared, 1)
            overlaps[at : at + _REGIONS_AT_ONCE, face] = shared / union
    return overlaps


def _gains(overlaps: Floats) -> Floats:
    """What each detection, best first, adds to the true positives and to the summed overlap."""
    assign = import_optional("scipy.optimize", "eval").linear_sum_assignment
    gains, before = np.zeros((len(overlaps), 2)), np.zeros(2)
    matched = np.zeros(0, np.intp)
    for detection in np.flatnonzero(overlaps.any(1)):
        # One that has lost its face never wins another from later rivals.
        rivals = np.append(matched, detection)
        winners, faces = assign(overlaps[rivals], maximize=True)
        matched = rivals[winners]
        paired = overlaps[matched, faces]
        totals = np.array([np.count_nonzero(paired > 0.5), paired.sum()])
        gains[detection], before = totals - before, totals
    return gains


def roc(images: Sequence[tuple[NDArray[Any], Scored, tuple[int, int]]]) -> Roc:
    """Each image is its faces' ellipses, what was found in it, and its width and height."""
    faces = sum(len(ellipses) for ellipses, _, _ in images)
    # A threshold that passes more detections than this lies past the end of the curve.
    most = faces + MOST_FALSE_POSITIVES
    every = np.concatenate([found.scores for _, found, _ in images])
    floor = np.partition(every, -most - 1)[-most - 1] if len(every) > most else -np.inf
    scores, gains = [np.full(1, np.inf)], [np.zeros((1, 2))]
    for ellipses, found, size in images:
        kept = np.flatnonzero(found.scores > floor)
        order = kept[np.argsort(-found.scores[kept], kind="stable")]
        scores.append(found.scores[order])
        gains.append(_gains(region_overlaps(found.regions[order], ellipses, size)))
    order = np.argsort(-np.concatenate(scores), kind="stable")
    ends = np.flatnonzero(np.diff(np.concatenate(scores)[order], append=-np.inf))
    hits, overlap = np.cumsum(np.vstack(gains)[order], 0)[ends].T
    return Roc(ends - hits, hits / max(faces, 1), overlap / max(faces, 1))
