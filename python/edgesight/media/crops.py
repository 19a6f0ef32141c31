"""Cuts faces out of an image, as they are or aligned by their landmarks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight import _core
from edgesight.core.errors import ArgumentError, ModelError
from edgesight.core.frames import Frame, to_frame
from edgesight.media.canvas import Canvas, bounds_within, part

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from edgesight.core.detections import Detections
    from edgesight.core.frames import ImageLike

# Where ArcFace and the recognisers that follow it expect the landmarks, as x + iy in 112x112.
TEMPLATE = np.array([38.2946, 73.5318, 56.0252, 41.5493, 70.7299]) + 1j * np.array(
    [51.6963, 51.5014, 71.7366, 92.3655, 92.2041]
)


def crop_faces(
    image: ImageLike, faces: Detections, margin: float = 0, pixel_format: str = "bgr"
) -> list[Any]:
    """A copy of each box, grown on every side by `margin` of its size, within the image."""
    if not 0 <= margin <= 100:
        raise ArgumentError(f"margin must be from 0 to 100, not {margin!r}")
    canvas, crops = Canvas(image, pixel_format, copy=False), []
    for x1, y1, x2, y2 in faces.xyxy.tolist():
        across, down = margin * (x2 - x1), margin * (y2 - y1)
        bounds = bounds_within(canvas.pixels, (x1 - across, y1 - down, x2 + across, y2 + down))
        if not bounds:
            raise ArgumentError("a face lies outside the image; was it found in another one?")
        crops.append(canvas.result(part(canvas.pixels, bounds).copy()))
    return crops


def align_faces(
    image: ImageLike, faces: Detections, size: int = 112, pixel_format: str = "bgr"
) -> list[Any]:
    """Each face turned, scaled and moved to ArcFace's template, in a square of this size."""
    if faces.landmarks is None or faces.landmarks.shape[1] != 5:
        raise ModelError("aligning needs five landmarks, which this model lacks; try nano")
    if not isinstance(size, int) or not 1 <= size <= 4096:
        raise ArgumentError(f"size must be a whole number from 1 to 4096, not {size!r}")
    canvas = Canvas(image, pixel_format, copy=False)
    points = faces.landmarks.astype(float) @ np.array([1, 1j])
    frame = to_frame(canvas.pixels)
    return [canvas.result(_aligned(frame, five, size)) for five in points]


def _aligned(frame: Frame, points: NDArray[Any], size: int) -> NDArray[np.uint8]:
    # With complex numbers a similarity is a line, which least squares fits: image to template.
    template, middle = TEMPLATE * size / 112, points.mean()
    centred = points - middle
    fitted = np.vdot(centred, template) / max(np.vdot(centred, centred).real, 1e-9)
    step = complex(1 / fitted if fitted else 1)
    return _core.warp(frame, middle - step * template.mean(), step, size)
