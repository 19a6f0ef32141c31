"""Opens the video source that a user's argument names."""

from __future__ import annotations

import operator
import os
import re
from typing import Any

from edgesight.core.errors import ArgumentError
from edgesight.media.gif import GifFile
from edgesight.media.opencv import Camera, NetworkStream, VideoFile
from edgesight.media.picamera import Picamera
from edgesight.media.sources import ADDRESS, DecodingThreads, VideoSource

_PICAMERA = re.compile(r"picamera2?(?::([0-9]+))?")
_CAMERA = re.compile(r"[0-9]{1,3}|/dev/(video[0-9]+|v4l/.+)")


def names_live_source(text: str) -> bool:
    """A file wins over a camera of the same name."""
    named = ADDRESS.fullmatch(text) or _PICAMERA.fullmatch(text) or _CAMERA.fullmatch(text)
    return bool(named) and (text.startswith("/dev/") or not os.path.exists(text))  # noqa: PTH110


def open_source(
    source: Any, size: tuple[int, int] | None, timeout: float, threads: DecodingThreads
) -> VideoSource:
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
) -> VideoSource:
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
        return GifFile(text)
    return VideoFile(text, threads)
