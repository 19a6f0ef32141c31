"""Cuts an augmented crop out of a photo, and moves the labels with it."""

import cv2
import numpy as np

from edgesight.tools.train.detector.faces import Faces, Floats
from edgesight.tools.train.pixels import Pixels

SMALLEST_FACE = 6
MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]
SLIGHT_TURN, WIDEST_TURN = 14, 105


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def random_turn(rng: np.random.Generator, slight: float, wide: float) -> float:
    """Degrees, given the chances of a slight turn and of a wide one."""
    if (draw := rng.random()) < wide:
        return rng.uniform(-WIDEST_TURN, WIDEST_TURN)
    return rng.normal(0, SLIGHT_TURN) if draw < wide + slight else 0.0


def random_transform(
    rng: np.random.Generator, focus: Floats, zoom: float, degrees: float, side: int
) -> Floats:
    """A 2x3 matrix from photo to crop that turns, stretches and mirrors about `focus`."""
    angle = np.radians(degrees)
    stretch = log_uniform(rng, 0.94, 1.06)
    mirror = 1 if rng.random() < 0.5 else -1
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = zoom * rotation * (mirror * stretch, 1 / stretch)
    return np.column_stack([linear, side / 2 - linear @ focus])


def warp(
    rng: np.random.Generator, pyramid: list[Pixels], transform: Floats, zoom: float, side: int
) -> Pixels:
    # A level that is sometimes too fine gives the aliasing of a plain bilinear resize.
    level = int(np.clip(rng.uniform(-1.3, 0.3) - np.log2(zoom), 0, len(pyramid) - 1))
    linear = transform[:, :2] * 2**level
    # Labels count from a pixel's corner, OpenCV from its centre.
    shift = transform[:, 2] + linear.sum(axis=1) / 2 - 0.5
    crop = cv2.warpAffine(pyramid[level], np.column_stack([linear, shift]), (side, side))
    if rng.random() < 0.04:
        crop = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.5, 0.9 + side / 256))
    return np.asarray(crop, np.uint8)


def move_faces(faces: Faces, transform: Floats, left: int, top: int, side: int) -> Faces:
    """The faces that show in a crop, clipped to it, in the mosaic's coordinates."""
    linear, shift = transform[:, :2], transform[:, 2] + (left, top)
    centres = faces.centres @ linear.T + shift
    # The box around a turned ellipse. That around a turned box would be too loose.
    halves = np.sqrt(np.square(faces.extents) @ np.square(linear).T) / 2
    lows = np.maximum(centres - halves, (left, top))
    highs = np.minimum(centres + halves, (left + side, top + side))
    visible = np.maximum(highs - lows, 0)
    area, whole = visible[:, 0] * visible[:, 1], 4 * halves[:, 0] * halves[:, 1]
    shown = np.flatnonzero(area > whole / 5)
    landmarks = faces.landmarks[shown] @ linear.T + shift
    if linear[0, 0] * linear[1, 1] < linear[0, 1] * linear[1, 0]:
        landmarks = landmarks[:, MIRRORED_LANDMARKS]
    ignored = faces.ignored | (area < np.maximum(whole / 2, SMALLEST_FACE**2))
    xyxy = np.concatenate([lows[shown], highs[shown]], axis=1)
    return Faces(xyxy, landmarks, ignored[shown], faces.clear[shown])
