"""Hides heads in still images."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from edgesight.media.canvas import Canvas, bounds_within, part
from edgesight.tasks.anonymize.sensitive import SensitiveDetector
from edgesight.tasks.detector import Detector

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from edgesight.core.detections import Detections
    from edgesight.core.frames import ImageLike

Box = tuple[float, float, float, float]

# From the middle of a face to the edges of its head, in the face's longer sides.
_ACROSS, _UP, _DOWN = 0.8, 1.0, 0.75
_CELLS = 4


def head_of(face: Sequence[float]) -> Box:
    """A box that holds the hair, the ears and the chin as well."""
    x1, y1, x2, y2 = face
    x, y, side = (x1 + x2) / 2, (y1 + y2) / 2, max(x2 - x1, y2 - y1)
    return x - _ACROSS * side, y - _UP * side, x + _ACROSS * side, y + _DOWN * side


def blur_boxes(pixels: NDArray[np.uint8], boxes: Iterable[Box]) -> None:
    """Replaces each box by a few mean colours. Unlike a Gaussian blur, that cannot be undone."""
    for box in boxes:
        if bounds := bounds_within(pixels, box):
            region = part(pixels, bounds)
            height, width = region.shape[:2]
            # A box that the image's edge cuts keeps the size of its cells.
            columns = max(1, round(_CELLS * width / max(box[2] - box[0], 8)))
            rows = max(1, round(_CELLS * height / max(box[3] - box[1], 8)))
            skip = max(1, min(width, height) // 64)  # a mean needs no more pixels than these
            means = Image.fromarray(region[::skip, ::skip]).resize(
                (columns, rows), Image.Resampling.BOX
            )
            region[:] = np.asarray(means.resize((width, height), Image.Resampling.BILINEAR))


def blur_heads(pixels: NDArray[np.uint8], faces: Detections) -> None:
    blur_boxes(pixels, map(head_of, faces.xyxy.tolist()))


def blur_faces(image: ImageLike, faces: Detections, pixel_format: str = "bgr") -> Any:
    """A copy in which the heads of these faces are blurred. `anonymize` also finds them."""
    return _blurred(Canvas(image, pixel_format, copy=True), faces)


def anonymize(image: ImageLike, detector: Detector | None = None, pixel_format: str = "bgr") -> Any:
    """A copy in which all that may be a head is blurred. It carries no metadata."""
    canvas = Canvas(image, pixel_format, copy=True)
    return _blurred(canvas, SensitiveDetector(detector).detect(canvas.pixels, canvas.order))


def _blurred(canvas: Canvas, faces: Detections) -> Any:
    blur_heads(canvas.pixels, faces)
    return canvas.result(canvas.pixels)
