"""Any kind of image as the native pipeline reads it. Pillow is imported only if it is needed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from edgesight.core.errors import check_choice
from edgesight.core.forks import delay_fork
from edgesight.core.frames import PIXEL_FORMATS, Frame, to_frame

if TYPE_CHECKING:
    from edgesight.core.frames import ImageLike


def read_frame(image: ImageLike, pixel_format: str = "bgr", bit_depth: int | None = None) -> Frame:
    """An array is viewed in place. A path, encoded bytes or a PIL image is decoded."""
    if _needs_pillow(image):
        check_choice("pixel_format", pixel_format, PIXEL_FORMATS)
        return read_reduced_frame(image, lambda _: 1, bit_depth)[0]
    return to_frame(image, pixel_format, bit_depth)  # type: ignore[arg-type]


def read_reduced_frame(
    image: ImageLike, scale_wanted: Callable[[tuple[int, int]], float], bit_depth: int | None
) -> tuple[Frame, tuple[int, int]]:
    """See `images.read_reduced`."""
    with delay_fork:
        from edgesight.media.images import read_reduced

    samples, size = read_reduced(image, scale_wanted)  # type: ignore[arg-type]
    return to_frame(samples, "rgb", bit_depth), size


def _needs_pillow(image: object) -> bool:
    if isinstance(image, (str, os.PathLike, bytes, bytearray, memoryview)):
        return True
    # Another thread may be halfway through importing it.
    return isinstance(image, getattr(sys.modules.get("PIL.Image"), "Image", ()))
