"""A window that shows frames. It uses Tk, so it works with any build of OpenCV, or none."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from PIL import Image

from edgesight.core.errors import DeviceError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Preview:
    """Q, Escape or its close button set `closed`. Any other key moves on from a still image."""

    def __init__(self) -> None:
        try:
            import tkinter
        except ImportError as error:
            raise DeviceError("the preview needs Tk; on Debian, install python3-tk") from error
        try:
            self._window = tkinter.Tk(className="edgesight")
        except tkinter.TclError as error:
            raise DeviceError(f"there is no display for the preview ({error})") from error
        self.closed = False
        self._pressed = tkinter.BooleanVar(self._window)
        self._picture = tkinter.PhotoImage(master=self._window)
        tkinter.Label(self._window, image=self._picture, borderwidth=0).pack()
        self._window.bind("<Key>", lambda event: self._press(event.keysym in ("q", "Q", "Escape")))
        self._window.protocol("WM_DELETE_WINDOW", lambda: self._press(True))

    def _press(self, closing: bool) -> None:
        self.closed |= closing
        self._pressed.set(True)

    def show(self, pixels: NDArray[np.uint8], order: str, title: str, wait: bool = False) -> None:
        window = self._window
        image = Image.frombytes("RGB", pixels.shape[1::-1], pixels.tobytes(), "raw", order.upper())
        room: Any = 0.9 * window.winfo_screenwidth(), 0.9 * window.winfo_screenheight()
        image.thumbnail(room, Image.Resampling.BILINEAR)
        data = b"P6 %d %d 255 " % image.size + image.tobytes()
        self._picture.configure(data=data, format="PPM", width=image.width, height=image.height)
        window.title(title)
        self._pressed.set(False)
        window.update()
        while wait and not self._pressed.get():
            time.sleep(0.03)  # waiting inside Tk would keep Ctrl-C from Python
            window.update()

    def close(self) -> None:
        self._window.destroy()
