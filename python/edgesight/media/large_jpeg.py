"""JPEGs with more pixels than `Image.open` takes, as phones of 100 and 200 megapixels make them.

Pillow's limit can be lifted only for the whole process. So Pillow reads the header with the size
taken out, and its decoder is then given the true one.
"""

from __future__ import annotations

import io
import struct
from typing import BinaryIO

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from edgesight.core.errors import ImageError

_START, _SCAN = b"\xff\xd8", 0xDA
_FRAME_HEADERS = (0xC0, 0xC1, 0xC2)  # baseline, extended and progressive


class LargeJpeg:
    def __init__(self, file: BinaryIO, size_at: int, size: tuple[int, int]) -> None:
        self.size, self._content = size, file.read()
        sizeless = io.BytesIO(self._content)
        sizeless.seek(size_at)
        sizeless.write(struct.pack(">HH", 1, 1))
        sizeless.seek(0)
        with JpegImageFile(sizeless) as header:
            if header.size != (1, 1):  # the decoder must never be told a wrong size
                raise ImageError("its header is damaged")
            self._mode, self._info, self._exif = header.mode, header.info, header.getexif()

    @classmethod
    def unless_small(cls, file: BinaryIO) -> LargeJpeg | None:
        """None for any other file. The file is left at its start."""
        size_at = _find_size(file)
        height, width = struct.unpack(">HH", file.read(4)) if size_at else (0, 0)
        file.seek(0)
        if Image.MAX_IMAGE_PIXELS and width * height > Image.MAX_IMAGE_PIXELS:
            return cls(file, size_at, (width, height))
        return None

    def getexif(self) -> Image.Exif:
        return self._exif

    def decode(self, scale: float) -> Image.Image:
        """At the smallest of the sizes that JPEG offers which is at least this share of its own."""
        shrink = next((x for x in (8, 4, 2) if x * scale <= 1), 1)
        width, height = (-(-side // shrink) for side in self.size)
        stored = "CMYK;I" if self._mode == "CMYK" else self._mode
        image = Image.frombytes(
            self._mode, (width, height), self._content, "jpeg", stored, "", shrink
        )
        image.info.update(self._info)
        return image


def _find_size(file: BinaryIO) -> int:
    """Moves to where a JPEG states its height and width, and returns that place, or else 0."""
    if file.read(2) != _START:
        return 0
    while len(segment := file.read(5)) == 5:
        mark, kind, length, _ = struct.unpack(">BBHB", segment)
        if mark != 0xFF or kind == _SCAN or length < 2:
            break
        if kind in _FRAME_HEADERS:
            return file.tell()
        file.seek(length - 3, io.SEEK_CUR)
    return 0
