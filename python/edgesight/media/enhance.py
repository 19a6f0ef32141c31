"""Brings out what a person could bring out of a dark, faint or dithered picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageFilter

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SAMPLES = 96  # along each side, by which a picture is judged
_DARK, _FAINT = 32, 96  # a median below the first; or nearly all levels within the second
_JUMP, _GRAINY = 64, 0.1  # a step between neighbours, and the share of such steps in a dither
_SMOOTHING = 1.5  # pixels


def enhanced(pixels: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
    """A clearer copy of an image with three channels, or None if it is clear enough."""
    clearer = _stretched(pixels)
    if is_grainy(clearer):
        clearer = np.asarray(Image.fromarray(clearer).filter(ImageFilter.GaussianBlur(_SMOOTHING)))
    return None if clearer is pixels else clearer


def _sample(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Odd steps do not fall in with a dither's pattern."""
    down, across = (side // _SAMPLES | 1 for side in pixels.shape[:2])
    grid = pixels[::down, ::across]
    return np.maximum(np.maximum(grid[..., 0], grid[..., 1]), grid[..., 2])


def _stretched(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    counts = np.bincount(_sample(pixels).ravel(), minlength=256)
    counts[[0, 255]] = 0  # bars, erased parts and lamps say nothing of the exposure
    below = counts.cumsum()
    low, median, high = below.searchsorted(below[-1] * np.array([0.01, 0.5, 0.99])).tolist()
    if median < _DARK:  # a window may be bright, and the faces still dark
        high = int(below.searchsorted(0.97 * below[2 * _DARK]))
    elif high - low >= _FAINT:
        return pixels
    if high == low:
        return pixels
    low = max(low - (high - low) // 8 - 1, 0)  # the darkest channel lies under the brightest
    clearer = pixels.clip(low, high)
    clearer -= low
    clearer *= 255 // (high - low)
    return clearer


def is_grainy(pixels: NDArray[np.uint8]) -> bool:
    """Whether it is dithered, or as noisy as that."""
    if pixels.shape[1] < 2:
        return False
    steps = np.abs(_sample(pixels[:, 1:]).astype(np.int16) - _sample(pixels[:, :-1]))
    return bool((steps > _JUMP).mean() > _GRAINY)
