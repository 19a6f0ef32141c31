"""Precision and recall, by WIDER FACE's protocol."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgesight.evaluate.listings import Scored
from edgesight.evaluate.overlap import box_overlaps
from edgesight.evaluate.wider import ATTRIBUTES, LEVELS, LabelledImage

Floats = NDArray[np.float64]

_STRICT_OVERLAPS = np.arange(50, 100, 5) / 100
_HEIGHTS = (16, 32, 64, 128, 256)
_HEIGHT_NAMES = ("0-15", "16-31", "32-63", "64-127", "128-255", "256+")
_PAIRS_AT_ONCE = 1 << 15  # so that the overlaps stay in the cache


class Matches:
    """Every detection of a run, best first, with the face that it overlaps most."""

    def __init__(self, images: Sequence[LabelledImage], found: Iterable[Scored]) -> None:
        self._images = images
        self._counted = np.hstack([image.counted for image in images])
        parts = [(np.zeros(0), np.zeros(0, np.intp), np.zeros(0))]
        first_face = 0
        for image, (boxes, scores) in zip(images, found, strict=True):
            # The official tool passes over an image with no faces, and its detections.
            if len(image.boxes):
                step = 1 + _PAIRS_AT_ONCE // len(image.boxes)
                for at in range(0, len(boxes), step):
                    pairs = box_overlaps(boxes[at : at + step], image.boxes, edge=1)
                    parts.append(
                        (scores[at : at + step], first_face + pairs.argmax(1), pairs.max(1))
                    )
            first_face += len(image.boxes)
        scores, faces, overlaps = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(-scores, kind="stable")
        self._scores, self._faces, self._overlaps = scores[order], faces[order], overlaps[order]

    def _claims(self, overlap: float) -> NDArray[np.intp]:
        """For each face that was found, the first detection to match it."""
        matching = np.flatnonzero(self._overlaps >= overlap)
        return matching[np.unique(self._faces[matching], return_index=True)[1]]

    def curves(self, overlap: float = 0.5) -> dict[str, tuple[Floats, Floats]]:
        """Each level's recall and precision, at every distinct score from the highest down."""
        claimed = np.zeros(len(self._scores), bool)
        claimed[self._claims(overlap)] = True
        # A threshold cannot part equal scores, so their order must not matter.
        ends = np.flatnonzero(np.diff(self._scores, append=-np.inf))
        curves = {}
        for level, counted in zip(LEVELS, self._counted, strict=True):
            in_level = counted[self._faces]
            hits = np.cumsum(claimed & in_level)[ends]
            judged = np.cumsum(in_level | (self._overlaps < overlap))[ends]
            hits, judged = hits[judged > 0], judged[judged > 0]
            curves[level] = hits / max(counted.sum(), 1), hits / judged
        return curves

    def average_precision(self, overlaps: Iterable[float] = (0.5,)) -> dict[str, float]:
        """The area under the precision envelope, averaged over these overlap thresholds."""
        areas = [[_envelope_area(*curve) for curve in self.curves(x).values()] for x in overlaps]
        return dict(zip(LEVELS, np.mean(areas, 0).tolist(), strict=True))

    def strict_average_precision(self) -> dict[str, float]:
        return self.average_precision(_STRICT_OVERLAPS)

    def precision_at(self, threshold: float | None) -> float | None:
        """On the hard level. None if nothing is reported."""
        if threshold is None:
            return None
        kept, counted = self._scores >= threshold, self._counted[-1][self._faces]
        judged = np.count_nonzero(kept & (counted | (self._overlaps < 0.5)))
        return np.count_nonzero((kept & counted)[self._claims(0.5)]) / judged if judged else None

    def recall_by_attribute(self, threshold: float | None) -> dict[str, dict[str, dict[str, Any]]]:
        """For each level, and each kind of the hard level's faces: their number, and the share
        that is found at any score and at the threshold."""
        claims = self._claims(0.5)
        best = np.full(self._counted.shape[1], -np.inf)
        best[self._faces[claims]] = self._scores[claims]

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
