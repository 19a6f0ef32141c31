"""How many of 100 one-face FDDB photos a detector gets right, once they are made difficult.

The photos are turned, cut to close-ups, shown as at night, and shrunk into a 12-megapixel frame.
The true eye line is model-labelled, by retinaface-mnet on the upright photo.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import cv2
import edgesight as es
import numpy as np
from edgesight.core.tables import format_table
from edgesight.evaluate.fddb import present_images, read_labels
from edgesight.media.images import read_image

PHOTOS = 100
LARGE_FRAME, SMALL_FACE = (4000, 3000), 32
FRAME_GRID = 5  # a large frame holds the square of this many photos


class Portrait(NamedTuple):
    bgr: Any
    box: Any  # where retinaface-mnet sees the labelled face
    eye_line: float  # degrees, clockwise

    @property
    def centre(self) -> Any:
        return (self.box[:2] + self.box[2:]) / 2

    @property
    def sides(self) -> Any:
        return self.box[2:] - self.box[:2]

    @property
    def size(self) -> float:
        return float(self.sides.prod() ** 0.5)


def eye_line(landmarks: Any) -> float:
    across, down = landmarks[1] - landmarks[0]
    return float(np.degrees(np.arctan2(down, across)))


def face_at(faces: es.Detections, centre: Any, size: float) -> int | None:
    """The surest face of about this size and place."""
    near = np.hypot(*((faces.xyxy[:, :2] + faces.xyxy[:, 2:]) / 2 - centre).T) < 0.35 * size
    ratios = np.sqrt((faces.xyxy[:, 2:] - faces.xyxy[:, :2]).prod(axis=1)) / size
    return next(iter(np.flatnonzero(near & (ratios > 0.6) & (ratios < 1.6))), None)


def portraits(paths: list[Path]) -> Iterator[Portrait]:
    reference = es.Detector("retinaface-mnet")
    for path in paths:
        bgr = np.ascontiguousarray(read_image(path)[..., ::-1])
        if len(faces := reference.detect(bgr)) == 1:
            yield Portrait(bgr, faces.xyxy[0], eye_line(faces.landmarks[0]))


def turned(detector: es.Detector, photo: Portrait, degrees: float) -> float | None:
    """The eye line's error, or None if the face is missed. The frame holds the whole photo."""
    height, width = photo.bgr.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), -degrees, 1)
    size = np.abs(matrix[:, :2]) @ (width, height)
    matrix[:, 2] += (size - (width, height)) / 2
    faces = detector.detect(cv2.warpAffine(photo.bgr, matrix, size.round().astype(int)))
    index = face_at(faces, matrix @ (*photo.centre, 1), photo.size)
    if index is None:
        return None
    error = eye_line(faces.landmarks[index]) - photo.eye_line - degrees
    return abs((error + 180) % 360 - 180)


def close_up_boxes(detector: es.Detector, photo: Portrait) -> int:
    """With a margin of 20%, enlarged to 1,000 pixels of height."""
    margin = 0.2 * np.hstack([-photo.sides, photo.sides])
    left, top, right, bottom = (photo.box + margin).clip(0).astype(int)
    crop = photo.bgr[top:bottom, left:right]
    zoom = 1000 / len(crop)
    return len(detector.detect(cv2.resize(crop, None, None, zoom, zoom, cv2.INTER_CUBIC)))


def found_at_night(detector: es.Detector, rng: np.random.Generator, photo: Portrait) -> bool:
    """The red channel, at 0.4 times the size and 60% of the contrast, with noise of 8 levels."""
    red = cv2.resize(photo.bgr[..., 2], None, None, 0.4, 0.4, cv2.INTER_AREA)
    night = (0.6 * red + rng.normal(0, 8, red.shape)).clip(0, 255).astype(np.uint8)
    faces = detector.detect(np.dstack([night] * 3))
    return face_at(faces, 0.4 * photo.centre, 0.4 * photo.size) is not None


def found_small(detector: es.Detector, photos: list[Portrait]) -> int:
    """Each photo is shrunk until its face has the area of a square of 32 pixels."""
    frame, places = np.full((*LARGE_FRAME[::-1], 3), 128, np.uint8), []
    cell = np.array(LARGE_FRAME) // FRAME_GRID
    for photo, place in zip(photos, np.ndindex(FRAME_GRID, FRAME_GRID), strict=False):
        zoom, (left, top) = SMALL_FACE / photo.size, cell * place
        small = cv2.resize(photo.bgr, None, None, zoom, zoom, cv2.INTER_AREA)[: cell[1], : cell[0]]
        frame[top : top + small.shape[0], left : left + small.shape[1]] = small
        places.append((zoom * photo.centre + (left, top), zoom * photo.size))
    faces = detector.detect(frame)
    return sum(face_at(faces, *place) is not None for place in places)


def measure(detector: es.Detector, photos: list[Portrait]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for degrees in (0, 15, 30, 45, 60, 90):
        errors = [turned(detector, x, degrees * (-1) ** n) for n, x in enumerate(photos)]
        found = [error for error in errors if error is not None]
        figures[f"found, turned {degrees}"] = len(found)
        figures[f"eye line's median error, turned {degrees}"] = round(float(np.median(found)), 1)
    boxes = np.array([close_up_boxes(detector, photo) for photo in photos])
    figures["close-ups found"] = int(np.sum(boxes > 0))
    figures["close-ups with a second box"] = int(np.sum(boxes > 1))
    at_night = partial(found_at_night, detector, np.random.default_rng(0))
    figures["found at night"] = sum(map(at_night, photos))
    count = FRAME_GRID**2
    batches = (photos[start : start + count] for start in range(0, len(photos), count))
    figures["found at 32 px in 12 megapixels"] = sum(found_small(detector, x) for x in batches)
    return figures


def fddb_portraits(folder: Path) -> list[Portrait]:
    images = present_images(folder, read_labels(folder))
    paths = [path for path, labels in images if len(labels.ellipses) == 1]
    return [photo for _, photo in zip(range(PHOTOS), portraits(paths), strict=False)]


@click.command(help=__doc__)
@click.argument("fddb", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "models", multiple=True, default=["nano", "yunet-n", "retinaface-mnet"])
def main(fddb: Path, models: list[str]) -> None:
    photos = fddb_portraits(fddb)
    columns = [measure(es.Detector(model), photos) for model in models]
    rows = [(case, *(f"{column[case]:g}" for column in columns)) for case in columns[0]]
    click.echo(format_table((f"of {len(photos)} photos", *models), rows))


if __name__ == "__main__":
    main()
