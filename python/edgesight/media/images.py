"""Reading and saving image files."""

from __future__ import annotations

import io
import math
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from edgesight import _core
from edgesight.core.errors import ImageError, file_error
from edgesight.core.files import write_whole
from edgesight.core.forks import delay_fork
from edgesight.core.frames import to_frame
from edgesight.media.finding import find_images as find_images  # the manual names it here
from edgesight.media.large_jpeg import LargeJpeg

SAMPLE_PHOTO = Path(__file__).with_name("sample.jpg")  # Eileen Collins, by NASA; public domain

_STRIP_PIXELS, _SMALL_IMAGE = 1 << 17, 1 << 22
_MODES_WITH_ALPHA = ("RGBA", "RGBa", "LA", "La", "P", "PA")
# Views that make each EXIF orientation upright.
_TURNS: dict[int, Callable[[NDArray[Any]], NDArray[Any]]] = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: x[::-1, ::-1],
    4: np.flipud,
    5: lambda x: x.swapaxes(0, 1),
    6: lambda x: np.rot90(x, -1),
    7: lambda x: x[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90,
}

Decodable = str | os.PathLike[str] | bytes | Image.Image


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    """Turns what Pillow raises for a bad file into an error that names the file."""
    try:
        yield
    except UnidentifiedImageError as error:
        raise file_error(name, "not an image, or in a format that Pillow lacks") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        cause = "past Pillow's limit for this format; a JPEG or PNG may have 250 megapixels"
        raise file_error(name, cause) from error
    except (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error) as error:
        raise file_error(name, getattr(error, "strerror", None) or error) from error


@contextmanager
def _opened(source: Decodable) -> Iterator[Image.Image | LargeJpeg]:
    name = os.fspath(source) if isinstance(source, (str, os.PathLike)) else "the image"
    with naming_faults(name), ExitStack() as stack:
        image: Image.Image | LargeJpeg
        if isinstance(source, Image.Image):
            image = source
        elif isinstance(source, (str, os.PathLike)):
            file = stack.enter_context(Path(source).open("rb"))
            image = _identified(file if file.seekable() else io.BytesIO(file.read()))
        else:
            image = _identified(io.BytesIO(source))
        _core.check_image_size(*image.size)
        yield image


def _identified(file: BinaryIO) -> Image.Image | LargeJpeg:
    """A JPEG or a PNG is held to our limit on its size, which is above that of `Image.open`."""
    with delay_fork:  # Pillow imports its parts as it needs them
        if large := LargeJpeg.unless_small(file):
            return large
        with suppress(SyntaxError):
            return JpegImageFile(file)  # `Image.open` would first import four more formats
        from PIL.PngImagePlugin import PngImageFile

        file.seek(0)
        with suppress(SyntaxError):
            return PngImageFile(file)
        return Image.open(file)


def read_samples(source: Decodable) -> NDArray[Any]:
    """The upright image, as gray or RGB of 8 or 16 bits. What is transparent is white."""
    return read_reduced(source, lambda _: 1)[0]


def read_reduced(
    source: Decodable, scale_wanted: Callable[[tuple[int, int]], float]
) -> tuple[NDArray[Any], tuple[int, int]]:
    """Like `read_samples`, with the upright width and height of the original.

    A JPEG is decoded at a half, a quarter or an eighth of that size, if `scale_wanted` allows.
    """
    with _opened(source) as image:
        if not isinstance(image, (JpegImageFile, LargeJpeg)):
            samples = _samples(image)
            return samples, (samples.shape[1], samples.shape[0])
        width, height = image.size
        turned = _orientation(image) in (5, 6, 7, 8)
        size = (height, width) if turned else (width, height)
        scale = scale_wanted(size)
        if isinstance(image, LargeJpeg):
            return _samples(image.decode(scale)), size
        if scale <= 0.5:
            image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
        return _samples(image), size


def _samples(image: Image.Image) -> NDArray[Any]:
    stored_wide = re.search(";16[BLN]", str(getattr(image, "tile", "")))
    image.load()
    if image.mode == "F":
        raise ImageError("its pixels are floats of unknown range; save it with 8 or 16 bits")
    samples = _wide_gray(image) if image.mode.startswith("I") else _bytes(image)
    # Of 16-bit colour Pillow keeps the upper bytes, which are nearly black if 12 bits are used.
    if stored_wide and samples.dtype == np.uint8 and samples.max() < 64:
        samples = samples * np.uint16(256)
    # Pillow turns a TIFF as it loads it.
    return _TURNS.get(1 if image.format == "TIFF" else _orientation(image), _TURNS[1])(samples)


def _wide_gray(image: Image.Image) -> NDArray[np.uint16]:
    stored = np.asarray(image)
    if stored.min() < 0 or stored.max() > 65535:
        raise ImageError("its pixels take more than 16 bits; save it with 8 or 16")
    samples = stored.astype(np.uint16)
    if "transparency" in image.info:
        clear = samples == image.info["transparency"]
        samples[clear] = samples.max(where=~clear, initial=255)  # white, at whatever depth it has
    return samples


def _bytes(image: Image.Image) -> NDArray[np.uint8]:
    """Pillow makes a copy at each step, so all but small, plain images go in strips."""
    width, height = image.size
    has_alpha = image.mode in _MODES_WITH_ALPHA or "transparency" in image.info
    mode = "L" if image.mode in ("1", "L") and not has_alpha else "RGB"
    if image.mode == mode and not has_alpha and width * height <= _SMALL_IMAGE:
        return np.asarray(image)
    pixels = np.empty((height, width) if mode == "L" else (height, width, 3), np.uint8)
    rows = _STRIP_PIXELS // width
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(top + rows, height)))
        if has_alpha:
            front, strip = strip.convert("RGBA"), Image.new("RGB", strip.size, (255, 255, 255))
            strip.paste(front, mask=front)
        pixels[top : top + rows] = np.asarray(strip if strip.mode == mode else strip.convert(mode))
    return pixels


def _orientation(image: Image.Image | LargeJpeg) -> Any:
    with delay_fork:
        return image.getexif().get(ExifTags.Base.Orientation, 1)


def read_image(source: Decodable) -> NDArray[np.uint8]:
    """The upright image as (height, width, 3) RGB bytes."""
    samples = read_samples(source)
    if samples.dtype == np.uint8 and samples.ndim == 3 and samples.flags.carray:
        return samples
    return _core.to_bgr(to_frame(samples))  # which keeps the order of the channels


def save_image(rgb: NDArray[np.uint8], path: Path) -> None:
    """The file gets pixels alone: no EXIF, so no location and no thumbnail."""
    # Given a real file, Pillow would not notice that a full disk took only a part of a write.
    encoded = io.BytesIO()
    encoded.name = path.name  # which tells the format
    try:
        # For a photo, PNG's default search takes several times as long and gains little.
        Image.fromarray(rgb).save(encoded, quality=92, compress_type=zlib.Z_RLE)
    except (ValueError, KeyError, OSError) as error:
        raise file_error(path, f"Pillow cannot write it in this format ({error})") from error
    write_whole(path, encoded.getbuffer())
