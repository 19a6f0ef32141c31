"""Any image as three channels of bytes to edit, and the result in the kind that the user gave."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from edgesight import _core
from edgesight.core.frames import Planes, to_frame
from edgesight.media.images import read_image
from edgesight.media.inputs import read_frame

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from edgesight.core.frames import ImageLike

Bounds = tuple[int, int, int, int]


class Canvas:
    """Arrays keep their order of channels, and YUV becomes BGR. The rest become PIL images."""

    def __init__(self, image: ImageLike, pixel_format: str, copy: bool) -> None:
        self._as_array = isinstance(image, (np.ndarray, Planes)) or image is None
        if not self._as_array:
            self.pixels, self.order = read_image(image), "rgb"  # type: ignore[arg-type]
            return
        self.order = "rgb" if pixel_format == "rgb" and isinstance(image, np.ndarray) else "bgr"
        frame = read_frame(image, "bgr" if pixel_format == "rgb" else pixel_format)
        if isinstance(image, np.ndarray) and image.shape[2:] == (3,) and not frame.wide_bits:
            self.pixels = image.copy() if copy else image
        else:
            self.pixels = _core.to_bgr(frame)
        if isinstance(image, np.ndarray) and image.shape[2:] == (4,):
            self._hide_transparent(image[..., 3])

    def _hide_transparent(self, fourth: NDArray[Any]) -> None:
        """A fourth channel that is zero everywhere is padding, as screens and cameras leave it."""
        alpha = _core.to_bgr(to_frame(fourth))[..., 0]
        if alpha.any() and alpha.min() < 255:
            self.pixels = read_image(Image.fromarray(np.dstack([self.pixels, alpha])))

    def result(self, pixels: NDArray[np.uint8]) -> Any:
        return pixels if self._as_array else Image.fromarray(pixels)


def bounds_within(pixels: NDArray[np.uint8], box: Sequence[float]) -> Bounds | None:
    """The whole pixels of the image that a box touches, if there are any."""
    height, width = pixels.shape[:2]
    left, top = max(int(box[0] // 1), 0), max(int(box[1] // 1), 0)
    right, bottom = min(-int(-box[2] // 1), width), min(-int(-box[3] // 1), height)
    return (left, top, right, bottom) if left < right and top < bottom else None


def part(pixels: NDArray[np.uint8], bounds: Bounds) -> NDArray[np.uint8]:
    left, top, right, bottom = bounds
    return pixels[top:bottom, left:right]
