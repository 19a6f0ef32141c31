"""What a poor camera makes of a crop, and pictures of nothing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Camera:
    exposure: float = 1
    noise: float = 0  # its deviation, in levels
    defocus: float = 0  # a Gaussian's deviation, as a share of the crop's width
    shake: float = 0  # the length of a sideways smear, as such a share
    gray: bool = False
    red: bool = False  # only that channel, as a stand-in for infrared
    gamma: float = 1
    haze: float = 0  # levels added everywhere
    side: int = 0  # its resolution across the crop, if that is low

    def __call__(self, crop: Image.Image, rng: np.random.Generator) -> Pixels:
        if self.gray:
            crop = crop.convert("L").convert("RGB")
        if self.red:
            crop = crop.getchannel("R").convert("RGB")
        if self.side:
            crop = crop.resize((self.side, self.side), Image.Resampling.BOX)
        if self.defocus:
            crop = crop.filter(ImageFilter.GaussianBlur(self.defocus * crop.width))
        pixels = np.asarray(crop, np.float32)
        if reach := round(self.shake * crop.width / 2):
            sums = np.pad(pixels, ((0, 0), (reach + 1, reach), (0, 0)), "edge").cumsum(1)
            pixels = (sums[:, 2 * reach + 1 :] - sums[:, : crop.width]) / (2 * reach + 1)
        if self.gamma != 1:
            pixels[:] = 255 * (pixels / 255) ** self.gamma
        pixels = pixels * self.exposure + self.haze
        if self.noise:
            pixels += self.noise * rng.standard_normal(pixels.shape, np.float32)
        return pixels.clip(0, 255).astype(np.uint8)


def wall(rng: np.random.Generator, width: int = 96, height: int = 128) -> Pixels:
    """One colour, unevenly lit, with some texture and noise."""
    down, across = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
    grain = rng.integers(1, 20)
    bumps = rng.standard_normal((height // grain + 1, width // grain + 1), np.float32)
    texture = np.asarray(Image.fromarray(bumps).resize((width, height))) * rng.uniform(0, 12)
    light = rng.uniform(40, 230) + down * rng.normal(0, 15) + across * rng.normal(0, 15) + texture
    noise = rng.normal(0, rng.uniform(0, 6), (height, width, 3))
    pixels: Pixels = (light[..., None] + rng.normal(0, 15, 3) + noise).clip(0, 255).astype(np.uint8)
    return pixels


def random_part(photo: Image.Image, least: float, rng: np.random.Generator) -> Image.Image:
    """Each side keeps at least that share of its length."""
    size = photo.size * rng.uniform(least, 1, 2)
    corner = (photo.size - size) * rng.random(2)
    return photo.crop((*corner, *(corner + size)))
