"""Varies a crop's light and colour, down to a noisy infrared camera at night."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from edgesight.tools.train.detector.crops import log_uniform
from edgesight.tools.train.pixels import LUMA, Pixels

NIGHT_CHANCE, RECOLOUR_CHANCE, GAMMA_CHANCE, NOISE_CHANCE = 0.09, 0.3, 0.2, 0.03
NOISE_SIDE = 768


def relight(rng: np.random.Generator, rgb: Pixels, is_scene: bool) -> Pixels:
    """Returns BGR. A scene's faces are too small to be learnt in harsh light."""
    harshness = 1 / 3 if is_scene else 1
    if rng.random() < GAMMA_CHANCE * harshness:
        # Mostly darker middle tones, as of dark skin or of a face against the light.
        curve = 255 * np.linspace(0, 1, 256) ** log_uniform(rng, 0.75, 2.2)
        rgb = np.asarray(cv2.LUT(rgb, curve.round().astype(np.uint8)), np.uint8)
    draw = rng.random()
    is_night = draw < NIGHT_CHANCE * harshness
    if is_night:
        bgr = cv2.transform(rgb, _night(rng))
    elif draw > 1 - RECOLOUR_CHANCE:
        bgr = cv2.transform(rgb, _day(rng))
    else:
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    if is_night or rng.random() < NOISE_CHANCE:
        top, left = rng.integers(NOISE_SIDE - len(bgr), size=2)
        noise = _noise(gray=rng.random() < 0.6)[top : top + len(bgr), left : left + len(bgr)]
        strength = rng.uniform(1, 5 if is_scene else 11)
        bgr = cv2.addWeighted(bgr, 1, noise, strength, 0, dtype=cv2.CV_8U)
    return np.asarray(bgr, np.uint8)


def _day(rng: np.random.Generator) -> NDArray[np.float64]:
    """A colour matrix with another saturation, white balance, exposure and black level."""
    saturation = 0.0 if rng.random() < 0.1 else rng.uniform(0.6, 1.3)
    mix = saturation * np.eye(3) + (1 - saturation) * LUMA
    gains = log_uniform(rng, 0.5, 1.35) * rng.uniform(0.92, 1.08, (3, 1))
    return np.column_stack([gains * mix, np.full(3, rng.uniform(-16, 24))])[::-1].copy()


def _night(rng: np.random.Generator) -> NDArray[np.float64]:
    """A colour matrix for a dim frame, or for infrared, which is gray and most like red."""
    if rng.random() < 0.35:
        return _day(rng) * rng.uniform(0.25, 0.6)
    contrast, redness = rng.uniform(0.4, 1), rng.uniform(0.3, 1)
    gray = contrast * (redness * np.eye(3)[0] + (1 - redness) * LUMA)
    return np.tile([*gray, (1 - contrast) * rng.uniform(0, 140)], (3, 1))


@cache
def _noise(gray: bool) -> NDArray[np.float32]:
    noise = np.random.default_rng(0).standard_normal((NOISE_SIDE, NOISE_SIDE, 3), np.float32)
    return noise[..., [0, 0, 0]].copy() if gray else noise
