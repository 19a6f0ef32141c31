"""Animated GIFs as video, through Pillow, one frame at a time."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import GifImagePlugin, Image

from edgesight.core.errors import ImageError
from edgesight.media.images import naming_faults, read_image
from edgesight.media.sources import Picture, VideoSource

if TYPE_CHECKING:
    from numpy.typing import NDArray


def is_animated_gif(path: Path) -> bool:
    if path.suffix.lower() != ".gif" or not os.path.isfile(path):  # noqa: PTH113 - never raises
        return False
    try:
        with naming_faults(""), Image.open(path) as image:
            return image.format == "GIF" and bool(getattr(image, "is_animated", False))
    except ImageError:  # reading it as an image will say why
        return False


class GifFile(VideoSource):
    def __init__(self, name: str) -> None:
        self.name = name
        self._files = ExitStack()
        self._next, self._time = 0, 0.0

    def open(self) -> None:
        with naming_faults(self.name):
            self._image = self._files.enter_context(Image.open(self.name))
            self.frame_count = getattr(self._image, "n_frames", 1)
        self.fps = 1 / self._duration()

    def _duration(self) -> float:
        return float(self._image.info.get("duration") or 100) / 1000  # as browsers play it

    def read(self) -> Picture | None:
        if self._next == self.frame_count:
            return None
        with naming_faults(self.name):
            self._image.seek(self._next)
            picture = Picture(read_image(self._image)[..., ::-1], self._time)
        self._next, self._time = self._next + 1, self._time + self._duration()
        return picture

    def close(self) -> None:
        self._files.close()


class GifEncoder:
    """Pillow's `save` would hold every frame in memory."""

    def __init__(self, path: Path, fps: float) -> None:
        self._file = path.open("wb")
        self._interval, self._shown = 1 / fps, 0
        self._held: tuple[Image.Image, float] | None = None  # until its duration is known

    def write(self, bgr: NDArray[np.uint8], timestamp: float) -> None:
        rgb = Image.frombytes("RGB", bgr.shape[1::-1], bgr.tobytes(), "raw", "BGR")
        image = rgb.quantize(method=Image.Quantize.FASTOCTREE)
        if self._held:
            self._flush(self._held[0], timestamp)
        else:
            self._file.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])
        self._held = image, timestamp

    def _flush(self, image: Image.Image, until: float) -> None:
        hundredths = min(max(round(100 * until) - self._shown, 2), 65_535)
        self._shown += hundredths
        parts = GifImagePlugin.getdata(image, duration=10 * hundredths, include_color_table=True)
        self._file.writelines(parts)
        parts.clear()  # older Pillows keep this list alive

    def finish(self) -> None:
        if self._held:
            self._flush(self._held[0], self._held[1] + self._interval)
        self._file.write(b";")
        self._file.flush()

    def close(self) -> None:
        self._file.close()
