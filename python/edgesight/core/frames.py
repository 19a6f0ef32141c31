"""Views every layout of pixels as three planes, without copying pixels."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np

from edgesight import _core
from edgesight.core.errors import ImageError, check_choice

if TYPE_CHECKING:
    from typing import TypeAlias

    from numpy.typing import NDArray
    from PIL.Image import Image

    Pixels: TypeAlias = NDArray[Any]
    ImageLike: TypeAlias = "Pixels | Planes | Image | str | os.PathLike[str] | bytes"

PIXEL_FORMATS = {name.lower(): x for name, x in _core.PixelFormat.__members__.items()}
_RANGES = ("limited", "full")
_MATRICES = ("bt601", "bt709")
_COLOURS = {name.lower(): x for name, x in _core.Colour.__members__.items()}


@dataclass(frozen=True, eq=False)
class Planes:
    """A camera frame as two-dimensional Y, U and V arrays, with any strides.

    Along each axis, U and V are as large as Y or half as large.
    """

    y: Pixels
    u: Pixels
    v: Pixels
    range: str = "limited"
    matrix: str = "bt601"

    def __post_init__(self) -> None:
        check_choice("range", self.range, _RANGES)
        check_choice("matrix", self.matrix, _MATRICES)
        for plane in (self.y, self.u, self.v):
            if not isinstance(plane, np.ndarray) or plane.ndim != 2 or plane.dtype != self.y.dtype:
                raise ImageError("Y, U and V must be two-dimensional arrays of one type")


class Frame(NamedTuple):
    """What the native pipeline reads: B, G and R, or Y, U and V."""

    first: Pixels
    second: Pixels
    third: Pixels
    colour: _core.Colour
    wide_bits: int


def is_batch(images: object) -> TypeGuard[Iterable[ImageLike]]:
    """An array is one image, unless it is a stack of them with four axes."""
    if hasattr(images, "shape") or isinstance(images, (str, bytes, bytearray)):
        return isinstance(images, np.ndarray) and images.ndim == 4
    return isinstance(images, Iterable)


def to_frame(
    image: Pixels | Planes, pixel_format: str = "bgr", bit_depth: int | None = None
) -> Frame:
    check_choice("pixel_format", pixel_format, PIXEL_FORMATS)
    if isinstance(image, np.ndarray):
        if not image.dtype.isnative:
            image = image.astype(image.dtype.newbyteorder())
        if pixel_format in ("bgr", "rgb"):
            planes = _colour_planes(image, pixel_format)
            return Frame(*planes, _COLOURS["bgr"], _wide_bits(planes, bit_depth))
        image = yuv_planes(image, pixel_format)
    if isinstance(image, Planes):
        colour = _COLOURS[f"{image.matrix}_{image.range}"]
        planes = image.y, image.u, image.v
        return Frame(*planes, colour, _wide_bits(planes, bit_depth))
    if image is None:
        raise ImageError(
            "the image is None, as cv2.imread returns when it cannot read a file; "
            "check the path, or pass the path itself"
        )
    raise ImageError(
        "an image is a NumPy array, Planes, a PIL image, a path or encoded bytes, "
        f"not {type(image).__name__}"
    )


def _wide_bits(planes: tuple[Pixels, ...], bit_depth: int | None) -> int:
    samples = planes[0]
    if samples.dtype == np.uint8:
        if bit_depth not in (None, 8):
            raise ImageError(f"bit_depth={bit_depth} needs a uint16 image, and this one is uint8")
        return 0
    if samples.dtype == np.uint16:
        return _bits_in_use(planes) if bit_depth is None else bit_depth or -1
    if samples.dtype.kind == "f":
        gaps = "holds NaN and " if np.isnan(samples).any() else ""
        raise ImageError(
            f"the image {gaps}is {samples.dtype}, whose range is unknown; convert it with "
            "(image * 255).astype(np.uint8) if it spans 0-1, or image.astype(np.uint8) if 0-255"
        )
    raise ImageError(f"the image is {samples.dtype}; convert it to uint8 or uint16 with astype")


def _bits_in_use(planes: tuple[Pixels, ...]) -> int:
    """Sensors of 10, 12 or 14 bits leave the upper ones empty, which would look black."""
    _core.check_image_size(*planes[0].shape[::-1])
    for step in (16, 1):  # a glance settles most images
        brightest = max(int(plane[::step, ::step].max(initial=0)) for plane in planes)
        if brightest >= 1 << 14:
            return 16
    return next(bits for bits in (8, 10, 12, 14) if brightest < 1 << bits)


def _split(image: Pixels, pixel_format: str, height: int) -> tuple[Pixels, Pixels, Pixels]:
    return _core.split_channels(image, PIXEL_FORMATS[pixel_format], height)


def _colour_planes(image: Pixels, pixel_format: str) -> tuple[Pixels, Pixels, Pixels]:
    if image.ndim == 2:
        return image, image, image
    if image.ndim != 3:
        hint = {1: "pass encoded data as bytes", 4: "use detect_batch for several images"}
        raise ImageError(
            f"the image has shape {image.shape}, not (height, width, channels); "
            + hint.get(image.ndim, "reshape it")
        )
    height, width, channels = image.shape
    if channels in (3, 4):
        return _split(image, pixel_format, height)
    if channels == 1:
        return _colour_planes(image[:, :, 0], pixel_format)
    _core.check_image_size(width, height)
    if channels == 2:
        raise ImageError("the image has two channels; if it is YUYV, pass pixel_format='yuyv'")
    if height in (1, 3, 4):
        raise ImageError(
            f"the image has shape {image.shape}, with channels first; pass image.transpose(1, 2, 0)"
        )
    raise ImageError(f"the image has {channels} channels; it needs 1, 3 or 4")


def yuv_planes(image: Pixels, pixel_format: str) -> Planes:
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[:, :, 0]
    if pixel_format == "yuyv":
        if image.ndim == 2 and image.shape[1] % 4 == 0:
            image = image.reshape(len(image), image.shape[1] // 2, 2)
        if image.ndim == 3 and image.shape[2] == 2 and image.shape[1] % 2 == 0:
            return Planes(*_split(image, pixel_format, len(image)))
        raise ImageError(f"yuyv has shape (height, width, 2) and an even width, not {image.shape}")
    if image.ndim != 2 or image.shape[0] % 3 or image.shape[1] % 2 or not image.size:
        raise ImageError(
            f"{pixel_format} has shape (height * 3 // 2, width) with even sides, not "
            f"{image.shape}; describe any other layout with Planes"
        )
    # In a view of padded rows, chroma rows have half the padding, and the view hides some of them.
    if pixel_format == "i420" and not (image.flags.c_contiguous or _has_whole_rows(image)):
        raise ImageError(
            "the layout of this i420 array's chroma is unclear; describe it with Planes"
        )
    return Planes(*_split(image, pixel_format, len(image) // 3 * 2))


def _has_whole_rows(rows: Pixels) -> bool:
    """Whether the array that owns a view's rows has all their padding too."""
    owner, (pitch, step) = rows.base, rows.strides
    if not (isinstance(owner, np.ndarray) and owner.flags.c_contiguous and step == rows.itemsize):
        return False
    end = rows.ctypes.data - owner.ctypes.data + pitch * len(rows)
    return bool(pitch >= step * rows.shape[1] and pitch % (2 * step) == 0 and end <= owner.nbytes)
