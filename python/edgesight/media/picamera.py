"""Raspberry Pi cameras, through Picamera2. The engine reads the camera's own buffers."""

from __future__ import annotations

import concurrent.futures
import importlib
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from edgesight.core.errors import ArgumentError, DeviceError
from edgesight.core.frames import Planes, yuv_planes
from edgesight.media.sources import Picture, VideoSource

if TYPE_CHECKING:
    from edgesight.core.frames import Pixels

# Picamera2 names channels from the last byte to the first.
_BGR, _RGB = ("RGB888", "XRGB8888"), ("BGR888", "XBGR8888")
_FORMATS = ("YUV420", "YVU420", "YUYV", *_BGR, *_RGB)


class Picamera(VideoSource):
    """Opens the camera of a number, or reads the main stream of a user's Picamera2."""

    live = True

    def __init__(self, camera: Any, size: tuple[int, int] | None, timeout: float) -> None:
        try:
            self._library = importlib.import_module("picamera2")
        except Exception as error:  # with a numpy that it was not built for, it raises anything
            raise DeviceError(
                f"picamera2 cannot be imported ({error}); install python3-picamera2 with apt, and "
                "make the virtual environment with --system-site-packages"
            ) from error
        self._number = camera if isinstance(camera, int) else None
        self._camera: Any = camera if self._number is None else None
        self.name = f"picamera:{self._number}" if self._number else "picamera"
        self._size, self._timeout = size or (640, 480), timeout
        self._undo = ExitStack()

    def open(self) -> None:
        try:
            if self._number is not None:
                self._camera = self._library.Picamera2(self._number)
                self._undo.callback(self._camera.close)
            camera = self._camera
            if not camera.camera_config:
                main = {"format": "YUV420", "size": self._size}
                camera.configure(camera.create_video_configuration(main))
            if (layout := camera.camera_config["main"]["format"]) not in _FORMATS:
                raise ArgumentError(
                    f"the camera's main stream is {layout}; use one of {', '.join(_FORMATS)}"
                )
            if not camera.started:
                camera.start()
                self._undo.callback(camera.stop)
        except (RuntimeError, IndexError, OSError) as error:
            raise DeviceError(f"{self.name} is missing or in use ({error})") from error
        limits = camera.camera_config["controls"].get("FrameDurationLimits")
        if limits and limits[0] == limits[1] > 0:
            self.fps = 1e6 / limits[0]

    def read(self) -> Picture | None:
        camera = self._camera
        try:
            request = camera.wait(camera.capture_request(wait=False), self._timeout)
        except concurrent.futures.TimeoutError:
            camera.cancel_all_and_flush()  # or stopping it would wait behind that job for ever
            return None
        with ExitStack() as lent:
            lent.callback(request.release)
            array = lent.enter_context(self._library.MappedArray(request, "main")).array
            picture = Picture(_view(array, request.config), give_back=lent.pop_all().close)
        if request.config["buffer_count"] < 3:  # one is being read, one waits and one fills
            picture.keep()
        return picture

    def close(self) -> None:
        self._undo.close()


def _view(array: Pixels, config: dict[str, Any]) -> Pixels | Planes:
    layout, width = config["main"]["format"], config["main"]["size"][0]
    if layout in _BGR + _RGB:
        return array[:, :width, :3] if layout in _BGR else array[:, :width, 2::-1]
    padded = yuv_planes(array, "yuyv" if layout == "YUYV" else "i420")
    u, v = (padded.v, padded.u) if layout == "YVU420" else (padded.u, padded.v)
    space = config["colour_space"]  # None for some USB cameras
    return Planes(
        padded.y[:, :width],
        u[:, : width // 2],
        v[:, : width // 2],
        "full" if space and space.range.name == "Full" else "limited",
        "bt709" if space and space.ycbcrEncoding.name == "Rec709" else "bt601",
    )
