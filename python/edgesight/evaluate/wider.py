"""WIDER FACE's validation set: its labels, its images and its result files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgesight.core.errors import DataError, import_optional
from edgesight.core.files import write_whole
from edgesight.evaluate.dataset_paths import find_part
from edgesight.evaluate.listings import Scored, format_listing, read_listing, scored_from

LEVELS = ("easy", "medium", "hard")
ATTRIBUTES = {
    "blur": ("clear", "normal", "heavy"),
    "occlusion": ("none", "partial", "heavy"),
    "pose": ("typical", "atypical"),
    "illumination": ("normal", "extreme"),
    "expression": ("typical", "exaggerated"),
}


@dataclass(frozen=True)
class LabelledImage:
    name: str  # event/file, without a suffix
    boxes: NDArray[np.float64]  # corners
    counted: NDArray[np.bool_]  # (levels, faces)
    attributes: dict[str, NDArray[Any]] = field(default_factory=dict)  # indices into ATTRIBUTES


def _read_level(folder: Path, level: str, keys: list[str]) -> dict[str, Any]:
    name = f"wider_{level}_val.mat"
    if not (paths := find_part(folder, name)):
        raise DataError(
            f"{folder} has no {name}; it needs WIDER_val and the evaluation tools' ground_truth "
            "folder"
        )
    loadmat = import_optional("scipy.io", "eval").loadmat
    try:
        table = loadmat(paths[0], variable_names=keys)
        return {key: table[key][:, 0] for key in keys}
    except Exception as error:  # scipy raises many kinds for a damaged file
        raise DataError(f"{paths[0]}: this is not WIDER FACE's ground truth ({error})") from error


def read_labels(folder: Path) -> list[LabelledImage]:
    lists = {name: f"{name}_label_list" for name in ATTRIBUTES}
    keys = ["gt_list", "event_list", "file_list", "face_bbx_list", *lists.values()]
    first = _read_level(folder, LEVELS[0], keys)
    tables = [first, *(_read_level(folder, level, ["gt_list"]) for level in LEVELS[1:])]
    images = []
    for e, event in enumerate(first["event_list"]):
        for i, file in enumerate(first["file_list"][e][:, 0]):
            boxes = first["face_bbx_list"][e][i, 0].astype(np.float64).reshape(-1, 4)
            boxes[:, 2:] += boxes[:, :2]
            counted = np.zeros((len(LEVELS), len(boxes)), bool)
            for row, table in zip(counted, tables, strict=True):
                row[table["gt_list"][e][i, 0].ravel().astype(int) - 1] = True
            attributes = {name: first[key][e][i, 0].ravel() for name, key in lists.items()}
            images.append(LabelledImage(f"{event[0]}/{file[0]}", boxes, counted, attributes))
    return images


def has_images(folder: Path) -> bool:
    return bool(find_part(folder, "WIDER_val/images"))


def present_images(folder: Path, labels: list[LabelledImage]) -> list[tuple[Path, LabelledImage]]:
    roots = find_part(folder, "WIDER_val/images")
    paths = [(root / f"{image.name}.jpg", image) for root in roots for image in labels]
    if present := [(path, image) for path, image in paths if path.is_file()]:
        return present
    raise DataError(f"{folder} has no WIDER_val/images with WIDER FACE's validation images")


def write_results(folder: Path, images: Iterable[LabelledImage], found: Iterable[Scored]) -> None:
    for image, faces in zip(images, found, strict=True):
        write_whole(folder / f"{image.name}.txt", format_listing(Path(image.name).name, faces))


def read_results(folder: Path, images: Sequence[LabelledImage]) -> list[Scored | None]:
    """None for an image that has no file. Files are known by their names, at any depth."""
    paths: dict[str, list[Path]] = {}
    for parent, _, files in os.walk(folder):
        for file in files:
            paths.setdefault(file, []).append(Path(parent, file))
    return [_read_result(paths.get(f"{Path(image.name).name}.txt", [])) for image in images]


def _read_result(paths: list[Path]) -> Scored | None:
    if len(paths) > 1:
        raise DataError(f"{paths[0]} and {paths[1]} are for one image; name one detector's folder")
    if not paths:
        return None
    listed = list(read_listing(paths[0], (5,)))
    if len(listed) != 1:
        raise DataError(f"{paths[0]}: expected one image's results, not {len(listed)}")
    return scored_from(listed[0][1])
