"""The frames that are timed, as BGR arrays."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from edgesight.core.errors import ArgumentError
from edgesight.media.images import SAMPLE_PHOTO, find_images, read_image

SCENES = ("photo", "crowd")
EAR_SIZE = (96, 128)

# Places in the sample photo: left, top, right, bottom.
_HEAD = (143, 25, 303, 205)
_EAR = (155, 95, 191, 143)
_TILE = (80, 96)  # leaves a face about 45 pixels wide


def pick_images(folder: Path, count: int = 8) -> list[Path]:
    """Evenly spaced, so that a sorted collection is represented."""
    paths = list(find_images([folder]))
    if not paths:
        raise ArgumentError(f"there are no images in {folder}")
    return paths[:: max(len(paths) // count, 1)][:count]


def name_images(paths: Sequence[Path]) -> str:
    """The same on every machine that has the same files, and it gives none of their names away."""
    digests = sorted(hashlib.sha256(path.read_bytes()).digest() for path in paths)
    return "images-" + hashlib.sha256(b"".join(digests)).hexdigest()[:6]


def fit_images(paths: Sequence[Path], size: tuple[int, int]) -> list[NDArray[np.uint8]]:
    """Cropped to the frame's shape and resized. The crop is high, where faces tend to be."""
    photos = (Image.fromarray(read_image(path)) for path in paths)
    return [_bgr(ImageOps.fit(photo, size, centering=(0.5, 0.2))) for photo in photos]


def sample_frame(scene: str, size: tuple[int, int]) -> NDArray[np.uint8]:
    """One of `SCENES`, or "ear"."""
    if scene == "photo":
        return fit_images([SAMPLE_PHOTO], size)[0]
    photo = Image.fromarray(read_image(SAMPLE_PHOTO))
    if scene == "ear":
        return _bgr(photo.resize(size, box=_EAR))
    columns, rows = (max(side // tile, 1) for side, tile in zip(size, _TILE, strict=True))
    head = _bgr(ImageOps.fit(photo.crop(_HEAD), (-(-size[0] // columns), -(-size[1] // rows))))
    return np.ascontiguousarray(np.tile(head, (rows, columns, 1))[: size[1], : size[0]])


def _bgr(image: Image.Image) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])
