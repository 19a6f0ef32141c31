"""WIDER FACE's validation set, and its average precision."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgesight.errors import DataError, import_optional
from edgesight.evaluate.overlap import box_overlaps

LEVELS = ("easy", "medium", "hard")


@dataclass(frozen=True)
class LabelledImage:
    name: str  # event/file, without a suffix
    boxes: NDArray[np.float64]  # corners
    counted: NDArray[np.bool_]  # (levels, faces)


def _find(folder: Path, name: str) -> Path:
    for pattern in (name, f"*/{name}", f"*/*/{name}"):
        if found := sorted(folder.glob(pattern)):
            return found[0]
    raise DataError(
        f"{folder} has no {name}; it needs WIDER_val and the evaluation tools' ground_truth folder"
    )


def read_labels(folder: Path) -> list[LabelledImage]:
    loadmat = import_optional("scipy.io", "eval").loadmat
    tables: list[dict[str, Any]] = []
    for level in LEVELS:
        path = _find(folder, f"wider_{level}_val.mat")
        wanted = ["gt_list"] + ([] if tables else ["event_list", "file_list", "face_bbx_list"])
        try:
            table = loadmat(path, variable_names=wanted)
            tables.append({key: table[key][:, 0] for key in wanted})
        except Exception as error:  # scipy raises many kinds for a damaged file
            raise DataError(f"{path}: this is not WIDER FACE's ground truth ({error})") from error
    images = []
    for e, event in enumerate(tables[0]["event_list"]):
        for i, file in enumerate(tables[0]["file_list"][e][:, 0]):
            boxes = tables[0]["face_bbx_list"][e][i, 0].astype(np.float64).reshape(-1, 4)
            boxes[:, 2:] += boxes[:, :2]
            counted = np.zeros((len(LEVELS), len(boxes)), bool)
            for row, table in zip(counted, tables, strict=True):
                row[table["gt_list"][e][i, 0].ravel().astype(int) - 1] = True
            images.append(LabelledImage(f"{event[0]}/{file[0]}", boxes, counted))
    return images


def present_images(folder: Path, labels: list[LabelledImage]) -> list[tuple[Path, LabelledImage]]:
    root = _find(folder, "WIDER_val") / "images"
    paths = [(root / f"{image.name}.jpg", image) for image in labels]
    if present := [(path, image) for path, image in paths if path.is_file()]:
        return present
    raise DataError(f"{root} holds none of WIDER FACE's validation images")


def average_precision(
    results: Iterable[tuple[LabelledImage, NDArray[Any], NDArray[Any]]],
) -> dict[str, float]:
    """Each result is an image's labels, with the corners and scores found in it, best first."""
    scores, hits, ignored, totals = [], [], [], np.zeros(len(LEVELS))
    for image, boxes, confidence in results:
        totals += image.counted.sum(1)
        if not len(image.boxes) or not len(boxes):
            continue
        overlaps = box_overlaps(boxes, image.boxes, edge=1)
        nearest, matches = overlaps.argmax(1), overlaps.max(1) >= 0.5
        first = np.zeros(len(boxes), bool)
        first[np.flatnonzero(matches)[np.unique(nearest[matches], return_index=True)[1]]] = True
        scores.append(confidence)
        hits.append(first & image.counted[:, nearest])
        ignored.append(matches & ~image.counted[:, nearest])
    if not scores:
        return dict.fromkeys(LEVELS, 0.0)
    order = np.argsort(-np.concatenate(scores), kind="stable")
    precisions = {}
    for level, hit, skip, total in zip(
        LEVELS, np.hstack(hits), np.hstack(ignored), totals, strict=True
    ):
        found = hit[order][~skip[order]]
        precision = np.cumsum(found) / np.arange(1, len(found) + 1)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        precisions[level] = float(envelope[found].sum() / max(total, 1))
    return precisions
