"""Precision and recall, by WIDER FACE's protocol."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgesight.core.geometry import paired_overlaps
from edgesight.evaluate.listings import Scored
from edgesight.evaluate.wider import ATTRIBUTES, LEVELS, LabelledImage

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_STRICT_OVERLAPS = np.arange(50, 100, 5) / 100
_HEIGHTS = (16, 32, 64, 128, 256)
_HEIGHT_NAMES = ("0-15", "16-31", "32-63", "64-127", "128-255", "256+")


def _matching(boxes: NDArray[Any], faces: Floats) -> tuple[Indices, Indices, Floats]:
    """The boxes that overlap some face by half, the face that each overlaps most, and how much."""
    # Such a box has its centre in the face, which rules out nearly all pairs.
    centres = (boxes[:, 0] + boxes[:, 2]) / 2
    order = np.argsort(centres)
    starts, ends = np.searchsorted(centres[order], (faces[:, 0] - 1, faces[:, 2] + 1))
    counts = np.maximum(ends - starts, 0)
    face = np.repeat(np.arange(len(faces)), counts)
    box = order[np.arange(len(face)) + (starts - np.cumsum(counts) + counts)[face]]
    overlaps = paired_overlaps(boxes[box], faces[face], edge=1)
    good = np.flatnonzero(overlaps >= 0.5)
    good = good[np.argsort(-overlaps[good], kind="stable")]
    best = good[np.unique(box[good], return_index=True)[1]]
    return box[best], face[best], overlaps[best]


class Matches:
    """A run's detections. Of those that match no face, which may be millions, only scores stay."""

    def __init__(self, images: Sequence[LabelledImage], found: Iterable[Scored]) -> None:
        self._images = images
        self._counted = np.hstack([image.counted for image in images])
        parts = [(np.zeros(0), np.zeros(0), np.zeros(0, np.intp), np.zeros(0))]
        first_face = 0
        for image, (boxes, scores) in zip(images, found, strict=True):
            # The official tool passes over an image with no faces, and its detections.
            if len(image.boxes):
                matched, faces, overlaps = _matching(boxes, image.boxes)
                parts.append((scores, scores[matched], first_face + faces, overlaps))
            first_face += len(image.boxes)
        self._all_scores, scores, faces, overlaps = map(np.concatenate, zip(*parts, strict=True))
        self._all_scores.sort()
        order = np.argsort(-scores, kind="stable")
        self._scores, self._faces, self._overlaps = scores[order], faces[order], overlaps[order]

    def _claims(self, overlap: float) -> Indices:
        """For each face that was found, the first detection to match it."""
        matching = np.flatnonzero(self._overlaps >= overlap)
        return matching[np.unique(self._faces[matching], return_index=True)[1]]

    def _tally(self, thresholds: Floats, overlap: float) -> Iterator[tuple[Indices, Indices]]:
        """For each level: at each threshold, the faces found and the detections not ignored."""
        claimed = np.zeros(len(self._scores), bool)
        claimed[self._claims(overlap)] = True
        reported = len(self._all_scores) - np.searchsorted(self._all_scores, thresholds)
        passing = np.searchsorted(-self._scores, -thresholds, "right")
        for in_level in self._counted[:, self._faces]:
            hits, ignored = (
                np.append(0, np.cumsum(chosen))[passing]
                for chosen in (claimed & in_level, ~in_level & (self._overlaps >= overlap))
            )
            yield hits, reported - ignored

    def curves(self, overlap: float = 0.5) -> dict[str, tuple[Floats, Floats]]:
        """Each level's recall and precision, at every score where a face is matched."""
        tallies = self._tally(np.unique(self._scores)[::-1], overlap)
        return {
            level: (hits[judged > 0] / max(counted.sum(), 1), hits[judged > 0] / judged[judged > 0])
            for level, counted, (hits, judged) in zip(LEVELS, self._counted, tallies, strict=True)
        }

    def average_precision(self, overlaps: Iterable[float] = (0.5,)) -> dict[str, float]:
        """The area under the precision envelope, averaged over thresholds of 0.5 or more."""
        areas = [[_envelope_area(*curve) for curve in self.curves(x).values()] for x in overlaps]
        return dict(zip(LEVELS, np.mean(areas, 0).tolist(), strict=True))

    def strict_average_precision(self) -> dict[str, float]:
        return self.average_precision(_STRICT_OVERLAPS)

    def precision_at(self, threshold: float | None) -> float | None:
        """On the hard level. None if nothing is reported."""
        if threshold is None:
            return None
        *_, (hits, judged) = self._tally(np.array([threshold]), 0.5)
        return float(hits[0] / judged[0]) if judged[0] else None

    def face_scores(self) -> Floats:
        """For each face of each image, the score with which it was found, or minus infinity."""
        claims = self._claims(0.5)
        best = np.full(self._counted.shape[1], -np.inf)
        best[self._faces[claims]] = self._scores[claims]
        return best

    def recall_by_attribute(self, threshold: float | None) -> dict[str, dict[str, dict[str, Any]]]:
        """For each level, and each kind of the hard level's faces: their number, and the share
        that is found at any score and at the threshold."""
        best = self.face_scores()

        def shares(chosen: NDArray[np.bool_]) -> dict[str, Any]:
            scores = best[chosen]
            at_threshold = None if threshold is None else float(np.mean(scores >= threshold))
            recall = float(np.mean(scores > -np.inf))
            return {"faces": len(scores), "recall": recall, "operating_recall": at_threshold}

        boxes = np.vstack([image.boxes for image in self._images])
        kinds = {"height": np.digitize(boxes[:, 3] - boxes[:, 1], _HEIGHTS)}
        kinds |= {x: np.hstack([image.attributes[x] for image in self._images]) for x in ATTRIBUTES}
        groups = {"level": dict(zip(LEVELS, self._counted, strict=True))}
        for attribute, names in ({"height": _HEIGHT_NAMES} | ATTRIBUTES).items():
            groups[attribute] = {
                name: self._counted[-1] & (kinds[attribute] == n) for n, name in enumerate(names)
            }
        return {
            attribute: {name: shares(chosen) for name, chosen in named.items() if chosen.any()}
            for attribute, named in groups.items()
        }


def _envelope_area(recall: Floats, precision: Floats) -> float:
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(np.sum(np.diff(recall, prepend=0) * envelope))
