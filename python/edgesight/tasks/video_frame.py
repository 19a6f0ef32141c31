"""What a stream yields."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from edgesight.media.sources import as_bgr

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from edgesight.core.detections import Detections
    from edgesight.media.sources import Picture


class VideoFrame:
    """One frame and its faces. It stays valid for as long as it is kept."""

    __slots__ = ("_pixels", "faces", "index", "timestamp")

    def __init__(self, picture: Picture, faces: Detections) -> None:
        self.index = picture.index  # frames that were dropped are counted too
        self.timestamp = picture.timestamp  # seconds since the first frame
        self.faces = faces
        self._pixels = picture.pixels

    @property
    def image(self) -> NDArray[np.uint8]:
        """(height, width, 3) BGR. A camera's YUV is converted only if this is read."""
        self._pixels = pixels = as_bgr(self._pixels)
        return pixels

    def __repr__(self) -> str:
        return f"<VideoFrame {self.index} at {self.timestamp:.3f} s: {len(self.faces)} faces>"
