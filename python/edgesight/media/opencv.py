"""Video files, V4L2 cameras and network streams, through OpenCV."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from edgesight.core.errors import DeviceError, ImageError, import_optional
from edgesight.core.frames import yuv_planes
from edgesight.media.sources import DecodingThreads, Picture, VideoSource, without_secrets


def import_opencv() -> Any:
    # Their logs repeat our errors, and may quote an address with its password.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    return import_optional("cv2", "video")


def opencv_path(path: Path) -> str:
    """Absolute, so that FFmpeg takes no part of it for a protocol."""
    text = str(path.absolute())
    if any("\ud800" <= letter <= "\udfff" for letter in text):  # OpenCV crashes on these
        raise ImageError(f"{path}: OpenCV needs a path that is valid UTF-8; rename it")
    return text


class _Capture(VideoSource):
    _capture: Any = None

    def _connect(self, place: int | str, backend: int, *settings: int) -> bool:
        cv2 = import_opencv()
        self._capture = cv2.VideoCapture(place, backend, list(settings))
        if 0 < (fps := self._capture.get(cv2.CAP_PROP_FPS)) <= 1000:
            self.fps = fps
        return bool(self._capture.isOpened())

    def read(self) -> Picture | None:
        found, pixels = self._capture.read()
        return Picture(pixels) if found else None

    def close(self) -> None:
        if self._capture is not None:
            self._capture.release()


class VideoFile(_Capture):
    # OpenCV reports a frame that cannot be decoded as it does the end, so reading goes on a while.
    _TRIES = 300

    def __init__(self, name: str, threads: DecodingThreads | None = None) -> None:
        self.name, self._threads = name, threads
        self._cv2 = import_opencv()
        self._last: float | None = None
        self._undecoded = 0

    def open(self) -> None:
        try:
            Path(self.name).open("rb").close()
        except OSError as error:
            raise ImageError(f"{self.name}: {error.strerror}") from error
        if not self._connect_file(opencv_path(Path(self.name))):
            raise ImageError(
                f"{self.name}: not a video, cut short, or in a format that OpenCV lacks"
            )
        self._prepare()

    def _connect_file(self, path: str) -> bool:
        """The number of threads is fixed on opening, which also tells the frames' size."""
        cv2 = self._cv2
        setting = getattr(cv2, "CAP_PROP_N_THREADS", None)  # from OpenCV 4.7
        if not (setting and self._threads):
            return self._connect(path, cv2.CAP_FFMPEG)
        if not self._connect(path, cv2.CAP_FFMPEG, setting, 1):
            return False
        sides = map(self._capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        count = self._threads(*map(int, sides))
        return count == 1 or self._connect(path, cv2.CAP_FFMPEG, setting, count)

    def _prepare(self) -> None:
        self._capture.set(self._cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones record on their side
        # OpenCV 4.6, which Debian 12 has, makes a quarter turn the wrong way.
        sideways = self._capture.get(self._cv2.CAP_PROP_ORIENTATION_META) in (90, 270)
        self._correction = 180 * (sideways and self._cv2.__version__.startswith("4.6."))
        count = self._capture.get(self._cv2.CAP_PROP_FRAME_COUNT)
        self.frame_count = int(count) if 0 < count < 2**31 else None

    def read(self) -> Picture | None:
        for failures in range(self._TRIES):
            if picture := super().read():
                self._undecoded += failures
                stated = self._capture.get(self._cv2.CAP_PROP_POS_MSEC) / 1000
                if self._last is not None and stated <= self._last:  # a bare stream has no times
                    stated = self._last + 1 / self.fps
                picture.timestamp = self._last = stated
                picture.turn(self._correction)
                return picture
        self._check_whole()
        return None

    def _check_whole(self) -> None:
        if self._last is None:
            raise ImageError(f"{self.name}: none of its frames can be decoded")
        if self._undecoded:
            raise ImageError(f"{self.name}: it is damaged, and some frames could not be decoded")
        # The stated length may be that of a slightly longer sound track.
        length, stated = self._last + 1 / self.fps, (self.frame_count or 0) / self.fps
        if length < 0.95 * stated - 0.5:
            raise ImageError(
                f"{self.name}: its frames end after {length:.1f} of {stated:.1f} seconds; "
                "it may be cut short"
            )


class NetworkStream(VideoFile):
    """It is live, unless it is a file of known length on a web server."""

    def __init__(self, address: str, timeout: float) -> None:
        super().__init__(without_secrets(address))
        self._address, self._timeout = address, max(round(1000 * timeout), 1)

    def open(self) -> None:
        cv2, limit = self._cv2, self._timeout
        limits = cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, limit, cv2.CAP_PROP_READ_TIMEOUT_MSEC, limit
        if not self._connect(self._address, cv2.CAP_FFMPEG, *limits):
            raise DeviceError(f"{self.name} cannot be opened; check the address and the password")
        if not self.live:
            self._prepare()
            self.live = not (self.name.lower().startswith("http") and self.frame_count)
        if self.live:
            self.frame_count = None
        else:
            self._TRIES = 1  # each could wait for the whole timeout

    def read(self) -> Picture | None:
        return _Capture.read(self) if self.live else super().read()


class Camera(_Capture):
    live = True

    def __init__(self, device: int | str, size: tuple[int, int] | None) -> None:
        self.name = f"camera {device}" if isinstance(device, int) else device
        self._device, self._size = device, size
        self._raw: tuple[str, int, int] | None = None

    def open(self) -> None:
        cv2, v4l2 = import_opencv(), sys.platform == "linux"
        sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
        wanted = (sides[0], self._size[0], sides[1], self._size[1]) if self._size else ()
        if not self._connect(self._device, cv2.CAP_V4L2 if v4l2 else cv2.CAP_ANY, *wanted):
            raise DeviceError(
                f"{self.name} cannot be opened: it is missing, in use, or needs the video group. "
                "A Raspberry Pi camera module is named picamera"
            )
        capture, self._raw = self._capture, None
        code = (int(capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little")
        layout = {b"YUYV": "yuyv", b"NV12": "nv12", b"NV21": "nv21", b"YU12": "i420"}.get(code)
        if v4l2 and layout and capture.set(cv2.CAP_PROP_CONVERT_RGB, 0):
            self._raw = layout, int(capture.get(sides[0])), int(capture.get(sides[1]))

    def read(self) -> Picture | None:
        if not self._raw:
            return super().read()
        layout, width, height = self._raw
        rows, row_bytes = (height, 2 * width) if layout == "yuyv" else (height * 3 // 2, width)
        for _ in range(30):  # USB cameras send a short frame now and then
            found, data = self._capture.read()
            if not found:
                break
            if data.size >= rows * row_bytes:
                # Depending on its version, OpenCV gives the driver's bytes as rows or as one row.
                padded = data.reshape(-1)[: data.size // rows * rows].reshape(rows, -1)
                return Picture(yuv_planes(padded[:, :row_bytes], layout))
        return None
