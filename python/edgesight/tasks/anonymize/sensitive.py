"""Finds all that may be a face, for blurring."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight import ops
from edgesight.core.detections import Detections
from edgesight.media.enhance import enhanced, is_grainy
from edgesight.tasks.detector import Detector

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SMALL_FACE = 48  # pixels


class SensitiveDetector:
    """`Detector.for_blurring`, which also searches a clearer copy of a murky picture."""

    def __init__(self, detector: Detector | None, side_by_side: bool = False) -> None:
        """`side_by_side` gives each image one core, for callers with threads of their own."""
        detector = detector or Detector()
        self.detector, self.usual_threshold = detector.for_blurring(), detector.score_threshold
        if side_by_side:
            self.detector = self.detector.on_one_thread()

    def detect(self, pixels: NDArray[np.uint8], pixel_format: str) -> Detections:
        return self.sift(self.candidates(pixels, pixel_format), pixels)

    def candidates(self, pixels: NDArray[np.uint8], pixel_format: str) -> Detections:
        faces = self.detector.detect(pixels, pixel_format)
        if (clearer := enhanced(pixels)) is None:
            return faces
        if is_grainy(pixels):  # shrunk grain looks like anything, and smoothing spares large faces
            faces = faces[_sides(faces) < _SMALL_FACE]
        more = vars(self.detector.detect(clearer, pixel_format))
        columns: dict[str, Any] = {
            name: None if column is None else np.concatenate([column, more[name]])
            for name, column in vars(faces).items()
        }
        both = Detections(**columns)
        return both[ops.nms(both.xyxy, both.confidence, self.detector.nms_threshold)]

    def sift(self, faces: Detections, pixels: NDArray[np.uint8]) -> Detections:
        """A false alarm costs its area, so a box needs more confidence the larger it is: up to
        halfway to the usual threshold, for one half as large as the image's short side."""
        lowest = self.detector.score_threshold
        share = np.minimum(_sides(faces) / min(pixels.shape[:2]), 0.5)
        return faces[faces.confidence >= lowest + share * (self.usual_threshold - lowest)]


def _sides(faces: Detections) -> NDArray[np.float32]:
    return np.asarray((faces.xyxy[:, 2:] - faces.xyxy[:, :2]).max(1))
