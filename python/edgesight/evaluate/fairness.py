"""Recall by groups of people, such as skin tones, from a table that says who is in which."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgesight.core.errors import DataError
from edgesight.evaluate.wider import LabelledImage

# Size decides most about smaller faces, and it differs from group to group.
LEAST_HEIGHT = 32
_NORMAL_QUANTILE = 1.96  # for 95%

# For each column of the table and each value in it: faces, numbered through all the images.
Groups = dict[str, dict[str, set[int]]]


def read_groups(path: Path, images: Sequence[LabelledImage]) -> Groups:
    """Rows about other images are passed over, and so are empty cells."""
    firsts = np.cumsum([0, *(len(image.boxes) for image in images)]).tolist()
    known = {Path(x.name).name: range(firsts[n], firsts[n + 1]) for n, x in enumerate(images)}
    groups: Groups = {}
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = (row for row in csv.reader(file) if any(map(str.strip, row)))
            header = [name.strip().lower() for name in next(rows, [])]
            if not {"file", "face"} <= set(header):
                raise ValueError("its first line must name file and face, between commas")
            for row in rows:
                if len(row) < len(header):
                    raise ValueError(f"a row has too few cells: {','.join(row)!r}")
                cells = dict(zip(header, map(str.strip, row), strict=False))
                image, face = PureWindowsPath(cells.pop("file")).stem, cells.pop("face")
                if image not in known:
                    continue
                if not face.isdecimal() or int(face) >= len(known[image]):
                    raise ValueError(f"{image} has no face {face!r}; they count from 0")
                for column, value in cells.items():
                    if column and value:
                        named = groups.setdefault(column, {})
                        named.setdefault(value, set()).add(known[image][int(face)])
    except (ValueError, csv.Error) as error:
        raise DataError(f"{path}: {error}") from error
    if not groups:
        raise DataError(f"{path}: it gives a group for no face in these images")
    return groups


def recall_by_group(
    groups: Groups, images: Sequence[LabelledImage], found: NDArray[np.bool_]
) -> dict[str, dict[str, dict[str, Any]]]:
    """`found` has a value for each face of each image."""
    boxes = np.vstack([image.boxes for image in images])
    owners = np.repeat(np.arange(len(images)), [len(image.boxes) for image in images])
    large = set(np.flatnonzero(boxes[:, 3] - boxes[:, 1] >= LEAST_HEIGHT).tolist())
    return {
        column: {
            value: _recall(found[chosen], owners[chosen])
            for value, faces in sorted(named.items())
            if (chosen := sorted(faces & large))
        }
        for column, named in groups.items()
    }


def _recall(found: NDArray[np.bool_], owners: NDArray[Any]) -> dict[str, Any]:
    """Wilson's interval. Faces of one image share their fate, so they count as fewer."""
    recall, count = float(found.mean()), float(len(found))
    variance = np.square(np.bincount(owners, found - recall)).sum() / count**2
    if variance > 0:
        count = min(count, recall * (1 - recall) / variance)
    pull = _NORMAL_QUANTILE**2 / count
    middle = (recall + pull / 2) / (1 + pull)
    half = (pull * recall * (1 - recall) + pull**2 / 4) ** 0.5 / (1 + pull)
    interval = [float(max(middle - half, 0)), float(min(middle + half, 1))]
    return {"faces": len(found), "recall": recall, "interval": interval}
