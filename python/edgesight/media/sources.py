"""What a video source is, and which one a user's argument names."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight.core.errors import ArgumentError
from edgesight.core.frames import Planes

if TYPE_CHECKING:
    from edgesight.core.frames import Pixels

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".3gp", ".ogv"}
VIDEO_SUFFIXES |= {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".mjpeg", ".y4m"}

DecodingThreads = Callable[[int, int], int]  # for frames of this width and height

_ADDRESS = re.compile(r"\s*([a-z][a-z0-9+]+):/+(.*)", re.IGNORECASE | re.DOTALL)
_PICAMERA = re.compile(r"picamera2?(?::([0-9]+))?")
_CAMERA = re.compile(r"[0-9]{1,3}|/dev/(video[0-9]+|v4l/.+)")


@dataclass(slots=True)
class Picture:
    """BGR with any strides, or YUV. Pixels that a camera lends are valid inside `with`."""

    pixels: Pixels | Planes
    timestamp: float = 0
    index: int = 0
    give_back: Callable[[], object] | None = None

    def turn(self, degrees: int) -> None:
        if degrees:
            self._map(lambda plane: np.rot90(plane, -degrees // 90))

    def release(self) -> None:
        give_back, self.give_back = self.give_back, None
        if give_back:
            give_back()

    def keep(self) -> None:
        """Trades lent pixels for a copy."""
        if self.give_back:
            self._map(np.copy)
            self.release()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.keep()

    def _map(self, change: Callable[[Pixels], Pixels]) -> None:
        old = self.pixels
        if isinstance(old, Planes):
            self.pixels = replace(old, y=change(old.y), u=change(old.u), v=change(old.v))
        else:
            self.pixels = change(old)


class Source:
    """A live source may be closed and opened again. `close` may be called at any time."""

    name: str  # safe to show
    live = False
    fps = 30.0
    frame_count: int | None = None  # as a file states it, which may be an estimate

    def open(self) -> None:
        raise NotImplementedError

    def read(self) -> Picture | None:
        """None at the end of a file, or when a live source is lost."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


def names_live_source(text: str) -> bool:
    """A file wins over a camera of the same name."""
    named = _ADDRESS.fullmatch(text) or _PICAMERA.fullmatch(text) or _CAMERA.fullmatch(text)
    return bool(named) and (text.startswith("/dev/") or not os.path.exists(text))  # noqa: PTH110


def without_secrets(address: str) -> str:
    """Cameras take passwords before an @, in the query, and as name=value in the path."""
    if not (match := _ADDRESS.fullmatch(address)):
        return address
    login, _, place = match[2].rpartition("@")
    if "/" in login and re.search("[?=]", login):  # the @ may be inside such a value
        place = "..."
    return f"{match[1]}://" + re.split(r"[?#;&]|/?[^/?#;&]*=", place)[0]


def open_source(
    source: Any, size: tuple[int, int] | None, timeout: float, threads: DecodingThreads
) -> Source:
    opened = _choose(source, None if size is None else _checked(size), timeout, threads)
    try:
        opened.open()
    except BaseException:
        opened.close()
        raise
    return opened


def _checked(size: Any) -> tuple[int, int]:
    try:
        width, height = map(operator.index, size)
    except (TypeError, ValueError):
        width = height = 0
    if not (0 < width < 65_536 and 0 < height < 65_536):
        raise ArgumentError(f"camera_size must be (width, height), not {size!r}")
    return width, height


def _choose(
    source: Any, size: tuple[int, int] | None, timeout: float, threads: DecodingThreads
) -> Source:
    from edgesight.media.opencv import Camera, NetworkStream, VideoFile
    from edgesight.media.picamera import Picamera

    if hasattr(source, "capture_request"):
        return Picamera(source, size, timeout)
    if isinstance(source, int):
        return Camera(source, size)
    if not isinstance(source, (str, os.PathLike)):
        raise ArgumentError(
            "a source is a path, a camera's number, an address or a Picamera2, not "
            f"{type(source).__name__}; for frames of your own, use Tracker"
        )
    text = os.fspath(source)
    if names_live_source(text):
        if match := _PICAMERA.fullmatch(text):
            return Picamera(int(match[1] or 0), size, timeout)
        if _CAMERA.fullmatch(text):
            return Camera(int(text) if text.isdigit() else text, size)
        return NetworkStream(text.strip(), timeout)
    if text.lower().endswith(".gif"):
        from edgesight.media.gif import GifFile

        return GifFile(text)
    return VideoFile(text, threads)
