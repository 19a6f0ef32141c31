"""What a video source is, and the pictures that it gives."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from edgesight import _core
from edgesight.core.frames import Planes, to_frame

if TYPE_CHECKING:
    from edgesight.core.frames import Pixels

DecodingThreads = Callable[[int, int], int]  # for frames of this width and height

ADDRESS = re.compile(r"\s*([a-z][a-z0-9+]+):/+(.*)", re.IGNORECASE | re.DOTALL)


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


def as_bgr(pixels: Pixels | Planes) -> Pixels:
    """A picture's pixels as an array that can be drawn on. They are copied only if they must be."""
    if isinstance(pixels, Planes) or not (pixels.flags.c_contiguous and pixels.flags.writeable):
        return _core.to_bgr(to_frame(pixels))
    return pixels


class VideoSource:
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


def without_secrets(address: str) -> str:
    """Cameras take passwords before an @, in the query, and as name=value in the path."""
    if not (match := ADDRESS.fullmatch(address)):
        return address
    login, _, place = match[2].rpartition("@")
    if "/" in login and re.search("[?=]", login):  # the @ may be inside such a value
        place = "..."
    return f"{match[1]}://" + re.split(r"[?#;&]|/?[^/?#;&]*=", place)[0]
