"""Turns photos into training images: mosaics of augmented crops, most of them around a face.

Pixels are what training on a CPU pays for, so each crop is only as large as its face needs.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from edgesight.train.detector.faces import Faces, Floats
from edgesight.train.detector.photos import Photo, Pixels, read_photo


class CropKind(NamedTuple):
    split_chance: float  # of being split in four
    background_chance: float  # of being placed at random, not on a face
    face_sizes: tuple[float, float]
    zooms: tuple[float, float]


# Wider than the network sees, and with many large crops of background. Otherwise the coarsest
# level learns that any large, unbroken picture holds a face.
MOSAIC_SIDE = 512
CROP_KINDS = {
    512: CropKind(0.82, 0.4, (80, 400), (0.7, 2.0)),
    256: CropKind(0.74, 0.3, (48, 240), (0.35, 1.8)),
    128: CropKind(0.45, 0.12, (12, 112), (0.2, 1.6)),
    64: CropKind(0.0, 0.08, (8, 44), (0.2, 1.6)),
}
SMALLEST_FACE = 6
MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]
LUMA_OF_RGB = np.array([0.299, 0.587, 0.114])
# Decoding costs far more than cropping, so crops come from a window that moves a photo a mosaic.
WINDOW_PHOTOS = 384
PYRAMID_LEVELS = 3
# Making a mosaic costs half as much as learning from it, so each comes back later, mirrored.
ECHO_DELAY = 256


class Mosaics:
    """An endless sequence, in which each mosaic depends only on the seed and its index."""

    def __init__(self, photos: Sequence[Photo], weights: Floats, seed: int) -> None:
        self._photos = photos
        self._cumulative_weights = np.cumsum(weights)
        self._seed = seed
        self._photo_at = lru_cache(2 * WINDOW_PHOTOS)(self._draw_photo)
        self._pyramid = lru_cache(WINDOW_PHOTOS + WINDOW_PHOTOS // 2)(self._read_pyramid)
        self._mosaic = lru_cache(ECHO_DELAY)(self._make_mosaic)

    def __getitem__(self, index: int) -> tuple[Pixels, Faces]:
        """BGR pixels and their faces."""
        run, position = divmod(index, ECHO_DELAY)
        pixels, faces = self._mosaic(run // 2 * ECHO_DELAY + position)
        if run % 2 == 0:
            return pixels, faces
        mirror = np.array([[-1.0, 0, MOSAIC_SIDE], [0, 1, 0]])
        flipped = np.asarray(cv2.flip(pixels, 1), np.uint8)
        return flipped, move_faces(faces, mirror, 0, 0, MOSAIC_SIDE)

    def _make_mosaic(self, index: int) -> tuple[Pixels, Faces]:
        rng = np.random.default_rng([self._seed, 0, index])
        mosaic = np.empty((MOSAIC_SIDE, MOSAIC_SIDE, 3), np.uint8)
        labels = []
        for left, top, side in split_square(rng, 0, 0, MOSAIC_SIDE):
            number, focus, zoom = self._choose_view(rng, index, side)
            transform = random_transform(rng, focus, zoom, side)
            crop = warp(rng, self._pyramid(number), transform, zoom, side)
            mosaic[top : top + side, left : left + side] = recolour(rng, crop)
            labels.append(move_faces(self._photos[number].faces, transform, left, top, side))
        return mosaic, Faces.concatenate(labels)

    def _draw_photo(self, position: int) -> int:
        draw = np.random.default_rng([self._seed, 1, position]).random()
        return int(self._cumulative_weights.searchsorted(draw * self._cumulative_weights[-1]))

    def _read_pyramid(self, number: int) -> list[Pixels]:
        levels = [read_photo(self._photos[number].path)[0]]
        while len(levels) < PYRAMID_LEVELS and min(levels[-1].shape[:2]) > 1:
            half = cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            levels.append(np.asarray(half, np.uint8))
        return levels

    def _choose_view(
        self, rng: np.random.Generator, window_start: int, side: int
    ) -> tuple[int, Floats, float]:
        """A photo, the point of it to crop around, and the zoom."""
        kind = CROP_KINDS[side]
        numbers = (self._photo_at(window_start + n) for n in rng.integers(WINDOW_PHOTOS, size=16))
        background = next(numbers)
        if rng.random() >= kind.background_chance:
            size = log_uniform(rng, *kind.face_sizes)
            for number in numbers:
                faces = self._photos[number].faces
                sizes = faces.sizes
                fits = (sizes * kind.zooms[0] <= size) & (size <= sizes * kind.zooms[1])
                if len(candidates := np.flatnonzero(fits & ~faces.ignored)):
                    face = rng.choice(candidates)
                    zoom = size / float(sizes[face])
                    slack = max(side - size, side / 2) / 2 / zoom
                    return number, faces.centres[face] + rng.uniform(-slack, slack, 2), zoom
        height, width = self._pyramid(background)[0].shape[:2]
        zoom, extent = log_uniform(rng, *kind.zooms), np.array([width, height])
        slack = np.maximum(extent - 0.8 * side / zoom, 0) / 2
        return background, extent / 2 + rng.uniform(-slack, slack), zoom


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def split_square(
    rng: np.random.Generator, left: int, top: int, side: int
) -> Iterator[tuple[int, int, int]]:
    if rng.random() >= CROP_KINDS[side].split_chance:
        yield left, top, side
        return
    half = side // 2
    for x, y in ((0, 0), (half, 0), (0, half), (half, half)):
        yield from split_square(rng, left + x, top + y, half)


def random_transform(rng: np.random.Generator, focus: Floats, zoom: float, side: int) -> Floats:
    """A 2x3 matrix from photo to crop that turns, stretches and mirrors about `focus`."""
    angle = np.radians(rng.normal(0, 14)) if rng.random() < 0.3 else 0.0
    stretch = log_uniform(rng, 0.94, 1.06)
    mirror = 1 if rng.random() < 0.5 else -1
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = zoom * rotation * (mirror * stretch, 1 / stretch)
    return np.column_stack([linear, side / 2 - linear @ focus])


def warp(
    rng: np.random.Generator, pyramid: list[Pixels], transform: Floats, zoom: float, side: int
) -> Pixels:
    # A level that is sometimes too fine gives the aliasing of a plain bilinear resize.
    level = int(np.clip(rng.uniform(-0.7, 0.5) - np.log2(zoom), 0, len(pyramid) - 1))
    linear = transform[:, :2] * 2**level
    # Labels count from a pixel's corner, OpenCV from its centre.
    shift = transform[:, 2] + linear.sum(axis=1) / 2 - 0.5
    crop = cv2.warpAffine(pyramid[level], np.column_stack([linear, shift]), (side, side))
    if rng.random() < 0.1:
        crop = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.5, 0.9 + side / 256))
    return np.asarray(crop, np.uint8)


def recolour(rng: np.random.Generator, rgb: Pixels) -> Pixels:
    """Vary saturation, white balance, exposure and black level, and convert to BGR."""
    if rng.random() < 0.4:
        return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), np.uint8)
    saturation = 0.0 if rng.random() < 0.1 else rng.uniform(0.6, 1.3)
    mix = saturation * np.eye(3) + (1 - saturation) * LUMA_OF_RGB
    gains = log_uniform(rng, 0.5, 1.35) * rng.uniform(0.92, 1.08, (3, 1))
    matrix = np.column_stack([gains * mix, np.full(3, rng.uniform(-16, 24))])
    return np.asarray(cv2.transform(rgb, matrix[::-1].copy()), np.uint8)


def move_faces(faces: Faces, transform: Floats, left: int, top: int, side: int) -> Faces:
    """The faces that show in a crop, clipped to it, in the mosaic's coordinates."""
    linear, shift = transform[:, :2], transform[:, 2] + (left, top)
    centres = faces.centres @ linear.T + shift
    # A turned face keeps its extent: the box around a turned box would be too loose.
    extents = faces.extents * np.linalg.norm(linear, axis=0)
    corners = np.hstack([centres - extents / 2, centres + extents / 2])
    xyxy = corners.clip((left, top) * 2, (left + side, top + side) * 2)
    landmarks = faces.landmarks @ linear.T + shift
    if linear[0, 0] * linear[1, 1] < linear[0, 1] * linear[1, 0]:
        landmarks = landmarks[:, MIRRORED_LANDMARKS]
    area = (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
    unclear = (area < extents.prod(axis=1) / 2) | (area < SMALLEST_FACE**2)
    return Faces(xyxy, landmarks, faces.ignored | unclear)[area > extents.prod(axis=1) / 5]
