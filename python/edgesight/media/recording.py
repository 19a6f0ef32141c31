"""Saves frames as a video. The file holds pixels alone, and appears only when it is whole."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from edgesight.core.errors import ArgumentError, ImageError
from edgesight.core.files import replacing
from edgesight.media.gif import GifEncoder
from edgesight.media.opencv import import_opencv, opencv_path

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Encoders that every OpenCV wheel has.
_CODECS = dict.fromkeys((".mp4", ".m4v", ".mov", ".mkv", ".avi"), "mp4v") | {".webm": "VP80"}
WRITABLE_SUFFIXES = (*_CODECS, ".gif")
_SPARE_BYTES = 16 << 20  # room for the frames up to the next look at the disk, and for the index
_MOST_REPEATS = 8


class _OpenCvEncoder:
    def __init__(self, path: Path, fps: float, live: bool) -> None:
        self._cv2, self._path, self._fps, self._live = import_opencv(), path, fps, live
        self._writer = self._cv2.VideoWriter()
        self._size: tuple[int, ...] = ()
        self._written = self._skipped = 0

    def write(self, bgr: NDArray[np.uint8], timestamp: float) -> None:
        cv2, size = self._cv2, bgr.shape[1::-1]
        if not self._size:
            self._size, suffix = size, self._path.suffix.lower()
            codec = cv2.VideoWriter_fourcc(*_CODECS[suffix])
            place = opencv_path(self._path)
            if not self._writer.open(place, cv2.CAP_FFMPEG, codec, self._fps, size):
                raise ImageError(f"OpenCV cannot write {size[0]}x{size[1]} frames as {suffix}")
        if size != self._size:  # OpenCV would leave the frame out
            bgr = cv2.resize(bgr, self._size)
        repeats = 1
        if self._live:  # frames stand in for dropped ones, so that time passes at its true rate
            due = round(timestamp * self._fps) + 1 - self._written - self._skipped
            repeats = min(max(due, 1), _MOST_REPEATS)
            self._skipped += max(due - repeats, 0)
        for _ in range(repeats):
            self._writer.write(bgr)
            self._written += 1

    def finish(self) -> None:
        """OpenCV does not report failed writes, so this asks the disk, then counts the frames."""
        cv2 = self._cv2
        self._writer.release()
        with self._path.open("ab") as file:
            end = file.tell()
            file.write(bytes(1 << 16))
            file.truncate(end)
        undecoded = [cv2.CAP_PROP_FORMAT, -1]
        packets, count = cv2.VideoCapture(opencv_path(self._path), cv2.CAP_FFMPEG, undecoded), 0
        while packets.grab():
            count += 1
        packets.release()
        if count < self._written:
            raise OSError(f"only {count} of {self._written} frames reached the disk")

    def close(self) -> None:
        self._writer.release()


@contextmanager
def record(
    path: str | os.PathLike[str], fps: float, live: bool = False
) -> Iterator[Callable[[NDArray[np.uint8], float], None]]:
    """Yields `write(bgr, timestamp)`. An exception that leaves the block leaves no new file.

    Args:
        live: Whether to repeat frames where the timestamps show that some were dropped.
    """
    path, count = Path(path), 0
    if (suffix := path.suffix.lower()) not in WRITABLE_SUFFIXES:
        raise ArgumentError(f"{path}: a video is saved as one of {', '.join(WRITABLE_SUFFIXES)}")
    if not fps > 0:
        raise ArgumentError(f"fps must be above 0, not {fps!r}")

    def write(bgr: NDArray[np.uint8], timestamp: float) -> None:
        nonlocal count
        if bgr.dtype != "uint8" or bgr.shape[2:] != (3,):
            raise ImageError(f"a frame is (height, width, 3) uint8, not {bgr.shape} {bgr.dtype}")
        if count % 8 == 0 and shutil.disk_usage(path.parent).free < _SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        encoder.write(bgr, timestamp)
        count += 1

    with replacing(path) as file:
        file.touch()  # OpenCV would not say why it cannot
        encoder = GifEncoder(file, fps) if suffix == ".gif" else _OpenCvEncoder(file, fps, live)
        with closing(encoder):
            yield write
            if not count:
                raise ImageError(f"{path}: there were no frames to save")
            encoder.finish()
