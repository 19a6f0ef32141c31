"""Finding, reading and saving image files."""

from __future__ import annotations

import io
import math
import os
import struct
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from edgesight import _core
from edgesight.core.errors import ImageError
from edgesight.core.files import replacing
from edgesight.core.frames import to_frame

# Formats that Pillow lacks are listed too, so that such a photo is reported, not passed over.
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff"}
IMAGE_SUFFIXES |= {".gif", ".ppm", ".pgm", ".jp2", ".avif", ".heic", ".heif"}

SAMPLE_PHOTO = Path(__file__).with_name("sample.jpg")  # Eileen Collins, by NASA; public domain

_JPEG = ("JPEG", "MPO")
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

Source = str | os.PathLike[str] | bytes | Image.Image

_limit_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_limit_lock.acquire,
        after_in_parent=_limit_lock.release,
        after_in_child=_limit_lock.release,
    )


@contextmanager
def _without_pillows_limit() -> Iterator[int | None]:
    """Pillow refuses the 200-megapixel photos of phones. Our own limit applies instead."""
    with _limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield limit
        finally:
            Image.MAX_IMAGE_PIXELS = limit


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    """Turns what Pillow raises for a bad file into an error that names the file."""
    try:
        yield
    except UnidentifiedImageError as error:
        raise ImageError(f"{name}: not an image, or in a format that Pillow lacks") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageError(f"{name}: past the limit of 250 megapixels; shrink or split it") from error
    except (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error) as error:
        raise ImageError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    name = os.fspath(source) if isinstance(source, (str, os.PathLike)) else "the image"
    with naming_faults(name), ExitStack() as stack:
        if isinstance(source, Image.Image):
            image = source
        else:
            file = source if isinstance(source, (str, os.PathLike)) else io.BytesIO(source)
            with _without_pillows_limit() as limit:
                image = stack.enter_context(Image.open(file))
            if image.width * image.height > (limit or np.inf):
                stack.enter_context(_without_pillows_limit())
        _core.check_image_size(*image.size)
        yield image


def read_samples(source: Source) -> NDArray[Any]:
    """The upright image: gray of 8 or 16 bits, or RGB with a fourth channel to ignore."""
    with _opened(source) as image:
        return _samples(image, source)


def read_reduced(
    source: Source, scale_wanted: Callable[[tuple[int, int]], float]
) -> tuple[NDArray[Any], tuple[int, int]]:
    """Like `read_samples`, with the upright width and height of the original.

    A JPEG is decoded at a half, a quarter or an eighth of that size, if `scale_wanted` allows.
    """
    with _opened(source) as image:
        if image.format not in _JPEG:
            samples = _samples(image, source)
            return samples, (samples.shape[1], samples.shape[0])
        width, height = image.size
        turned = _orientation(image) in (5, 6, 7, 8)
        size = (height, width) if turned else (width, height)
        if (scale := scale_wanted(size)) <= 0.5:
            image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
        return _samples(image, source), size


def _samples(image: Image.Image, source: Source) -> NDArray[Any]:
    shared = None
    if image is not source and image.format in _JPEG and image.mode == "RGB":
        shared = _SharedPixels.of_size(image.size)
        image.im = shared.pillow  # so that it is decoded in place
    image.load()
    # Pillow turns a TIFF as it loads it.
    upright = _TURNS.get(1 if image.format == "TIFF" else _orientation(image), _TURNS[1])
    if image.mode == "F":
        raise ImageError("its pixels are floats of unknown range; save it with 8 or 16 bits")
    if image.mode.startswith("I"):
        samples = np.asarray(image)
        if samples.min() < 0 or samples.max() > 65535:
            raise ImageError("its pixels take more than 16 bits; save it with 8 or 16")
        return upright(samples.astype(np.uint16))
    if image.mode not in ("RGB", "RGBA", "L"):
        image = image.convert("RGBA" if image.mode in ("P", "PA") else "RGB")
    if image.mode == "L":
        return upright(np.asarray(image))
    shared = shared or _SharedPixels.of_size(image.size)
    if image.im is not shared.pillow:
        shared.pillow.paste(image.im, (0, 0, *image.size))  # eight times as fast as np.asarray
    return upright(shared.array)


class _SharedPixels(NamedTuple):
    """The same memory as an array and as Pillow holds RGB, with four bytes a pixel."""

    array: NDArray[np.uint8]
    pillow: Any

    @classmethod
    def of_size(cls, size: tuple[int, int]) -> _SharedPixels:
        array = np.zeros((*size[::-1], 4), np.uint8)
        return cls(array, Image.core.map_buffer(array, size, "raw", 0, ("RGB", 0, 1)))  # type: ignore[attr-defined]


def _orientation(image: Image.Image) -> Any:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def read_image(source: Source) -> NDArray[np.uint8]:
    """The upright image as (height, width, 3) RGB bytes."""
    samples = read_samples(source)
    if samples.dtype == np.uint16:
        samples = np.rint(samples / np.float32(257)).astype(np.uint8)
    return _core.to_bgr(to_frame(samples))  # which keeps the order of the channels


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Files as they are named, and the images anywhere under folders, less hidden ones."""

    def fail(error: OSError) -> None:
        raise error

    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        for folder, subfolders, files in os.walk(path, onerror=fail):
            subfolders[:] = sorted(x for x in subfolders if not x.startswith((".", "__MACOSX")))
            found = (Path(folder, name) for name in sorted(files) if not name.startswith("."))
            yield from (file for file in found if file.suffix.lower() in IMAGE_SUFFIXES)


def save_image(rgb: NDArray[np.uint8], path: Path) -> None:
    """The file gets pixels alone: no EXIF, so no location and no thumbnail."""
    with replacing(path) as temporary:
        try:
            # For a photo, PNG's default search takes several times as long and gains little.
            Image.fromarray(rgb).save(temporary, quality=92, compress_type=zlib.Z_RLE)
        except (ValueError, KeyError) as error:
            raise ImageError(f"{path}: Pillow cannot write this format ({error})") from error
