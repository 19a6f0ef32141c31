"""Reads labels in the text format of WIDER FACE."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from edgesight.core.errors import DataError
from edgesight.tools.train.detector.faces import Faces

INVALID_COLUMN, LANDMARK_COLUMNS = 7, slice(10, 20)


def read_label_file(path: Path) -> dict[str, Faces]:
    """Faces by image name. Each name is followed by a count, then that many `x y w h` lines."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = (line.strip() for line in text.splitlines() if line.strip())
    labels: dict[str, Faces] = {}
    for name in lines:
        # WIDER FACE follows a count of 0 with a line of zeros.
        if set(name.split()) == {"0"}:
            continue
        try:
            faces = _read_faces(lines)
        except ValueError as error:
            raise DataError(f"{path}: bad labels for {name!r}: {error}") from error
        image = posixpath.normpath(name)
        labels[image] = Faces.concatenate([labels[image], faces]) if image in labels else faces
    return labels


def _read_faces(lines: Iterator[str]) -> Faces:
    count = next(lines, "")
    if not count.isdecimal():
        raise ValueError(f"expected the number of faces, found {count!r}")
    rows = [[float(value) for value in line.split()] for line in islice(lines, int(count))]
    if len(rows) < int(count) or any(len(row) < 4 or not np.isfinite(row).all() for row in rows):
        raise ValueError(f"expected {count} lines that start with x y w h")
    corners, extents = np.hsplit(np.array([row[:4] for row in rows]).reshape(-1, 4), 2)
    invalid = np.array([row[INVALID_COLUMN : INVALID_COLUMN + 1] == [1] for row in rows], bool)
    faces = Faces.of_boxes(np.hstack([corners, corners + extents]))
    for landmarks, row in zip(faces.landmarks, rows, strict=True):
        if len(points := row[LANDMARK_COLUMNS]) == landmarks.size and set(points) != {-1}:
            landmarks.flat = points
    return replace(faces, ignored=invalid | (extents <= 0).any(axis=1))
