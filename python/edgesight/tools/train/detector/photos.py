"""Reads a photo at the size that the teacher and the training both see."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgesight.media.images import read_image
from edgesight.tools.train.detector.faces import Faces
from edgesight.tools.train.pixels import Pixels

# Hundreds of decoded photos stay in memory.
MAX_PIXELS = 2_000_000


@dataclass(frozen=True)
class Photo:
    path: Path
    faces: Faces  # in the pixels that read_photo gives


def read_photo(path: Path) -> tuple[Pixels, float]:
    """Upright RGB pixels, and their scale against the file's: 1, or less for a large photo."""
    rgb = read_image(path)
    scale = (MAX_PIXELS / (rgb.shape[0] * rgb.shape[1])) ** 0.5
    if scale >= 1:
        return rgb, 1.0
    shrunk = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(shrunk, np.uint8), scale
