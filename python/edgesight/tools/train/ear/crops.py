"""Ear crops in memory, and the random views of them that training sees."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgesight.media.images import read_image
from edgesight.tools.train.ear.network import INPUT_SIDE
from edgesight.tools.train.pixels import LUMA, Pixels

BORDERS = (cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT, cv2.BORDER_CONSTANT)


@dataclass(frozen=True)
class Crop:
    path: Path
    rgb: Pixels  # no side is longer than the network's
    aspect: float  # the file's height over its width

    def plain(self, side: int) -> Pixels:
        return np.asarray(cv2.resize(self.rgb, (side, side)))

    def varied(self, side: int, random: np.random.Generator, harsh: bool) -> Pixels:
        """The paper's kinds of augmentation. `harsh` adds what other cameras and places do."""

        def sometimes(share: float) -> bool:
            return harsh and random.random() < share

        view = self.moved(side, random, loose=sometimes(0.12), turned=sometimes(0.3))
        if sometimes(0.3):
            view = covered(view, random)
        if sometimes(0.15):
            view = coarse(view, random)
        elif random.random() < 0.08:
            view = refocused(view, random, detail=0)
        elif sometimes(0.1):
            view = refocused(view, random, detail=random.uniform(1.5, 3.5))
        return recoloured(view, random, 3 if sometimes(0.3) else 1, gray=sometimes(0.12))

    def moved(self, side: int, random: np.random.Generator, loose: bool, turned: bool) -> Pixels:
        field = random.uniform(1.15, 1.6) if loose else random.uniform(0.8, 1.12)
        angle, shear, stretch = random.normal(0, (0.13, 0.04, 0.06)) * (2 if turned else 1)
        cos, sin, mirror = math.cos(angle), math.sin(angle), random.choice((-1, 1))
        # From the view to the crop, both spanning -0.5 to 0.5; the turn is in the file's shape.
        turn = np.array([[cos, shear - sin * self.aspect], [sin / self.aspect, cos]])
        linear = turn * field * (mirror * math.exp(stretch), math.exp(-stretch))
        centre = 0.5 + random.normal(0, 0.04, 2)
        size = np.array(self.rgb.shape[1::-1])
        linear *= size[:, None] / side
        shift = centre * size - 0.5 - linear.sum(1) * (side - 1) / 2
        fill = random.choice((0, random.uniform(0, 255)))
        return np.asarray(
            cv2.warpAffine(
                self.rgb,
                np.column_stack([linear, shift]),
                (side, side),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=BORDERS[random.integers(len(BORDERS))],
                borderValue=(fill, fill, fill),
            )
        )


def covered(rgb: Pixels, random: np.random.Generator) -> Pixels:
    """Hair, a hand or an earphone: a patch in one of the view's own colours."""
    side = len(rgb)
    size, centre = random.uniform(0.08, 0.3, 2) * side, random.integers(side, size=2)
    colour = rgb[random.integers(side), random.integers(side)] * random.uniform(0.2, 1.2)
    shape = centre.tolist(), (2 * size).tolist(), random.uniform(0, 180)
    return np.asarray(cv2.ellipse(rgb, shape, colour.tolist(), cv2.FILLED))


def coarse(rgb: Pixels, random: np.random.Generator) -> Pixels:
    width = int(random.integers(14, 40))
    small = cv2.resize(rgb, (width, width * 3 // 2), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(small, (len(rgb), len(rgb))))


def refocused(rgb: Pixels, random: np.random.Generator, detail: float) -> Pixels:
    """A `detail` below 1 blurs, and one above it sharpens."""
    soft = cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.8, 2.2) * len(rgb) / INPUT_SIDE)
    return np.asarray(cv2.addWeighted(rgb, detail, soft, 1 - detail, 0))


def recoloured(rgb: Pixels, random: np.random.Generator, strength: float, gray: bool) -> Pixels:
    saturation, contrast, brightness = np.exp(strength * random.normal(0, (0.15, 0.1, 0.11)))
    balance = np.exp(random.normal(0, 0.025 * strength**2, (3, 1)))
    mix = np.tile(LUMA, (3, 1)) if gray else (LUMA + saturation * (np.eye(3) - LUMA)) * balance
    level = np.full(3, (1 - contrast) * LUMA @ cv2.mean(rgb)[:3])
    return np.asarray(cv2.transform(rgb, brightness * np.column_stack([contrast * mix, level])))


def read_crop(path: Path) -> Crop:
    rgb = read_image(path)
    height, width = rgb.shape[:2]
    size = min(width, INPUT_SIDE), min(height, INPUT_SIDE)
    shrunk = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
    return Crop(path, shrunk, height / width)
