"""FDDB: its folds, its images and its result files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from edgesight.core.errors import DataError
from edgesight.core.files import write_whole
from edgesight.evaluate.dataset_paths import find_part
from edgesight.evaluate.listings import Rows, Scored, format_listing, read_listing, scored_from

IMAGES_IN_SET = 2845


@dataclass(frozen=True)
class EllipseImage:
    name: str  # its path, without a suffix
    fold: str
    ellipses: Rows  # major radius, minor radius, angle, x, y


def read_labels(folder: Path) -> list[EllipseImage]:
    images = [
        EllipseImage(name, path.name.split("-")[2], rows[:, :5])
        for path in find_part(folder, "FDDB-fold-??-ellipseList.txt")
        for name, rows in read_listing(path, (6,))
    ]
    if not images:
        raise DataError(f"{folder} has no FDDB-fold-NN-ellipseList.txt; it needs FDDB-folds")
    return images


def present_images(folder: Path, labels: list[EllipseImage]) -> list[tuple[Path, EllipseImage]]:
    # The archive holds a folder for each year, with or without originalPics around them.
    root = next((year.parent for year in find_part(folder, "200[23]")), folder)
    paths = [(root / f"{image.name}.jpg", image) for image in labels]
    if present := [(path, image) for path, image in paths if path.is_file()]:
        return present
    raise DataError(f"{folder} has none of the folds' images; it needs originalPics")


def image_size(path: Path) -> tuple[int, int]:
    with Image.open(path) as image:
        return image.size


def write_results(folder: Path, images: Iterable[EllipseImage], found: Iterable[Scored]) -> None:
    folds: dict[str, list[str]] = {}
    for image, faces in zip(images, found, strict=True):
        folds.setdefault(image.fold, []).append(format_listing(image.name, faces))
    for fold, listings in folds.items():
        write_whole(folder / f"fold-{fold}-out.txt", "".join(listings))


def read_results(place: Path, images: Sequence[EllipseImage]) -> list[Scored | None]:
    """From one file, or a folder's fold-NN-out.txt. None for an image that is not listed."""
    found: dict[str, Scored] = {}
    for path in sorted(place.rglob("fold-??-out.txt")) if place.is_dir() else [place]:
        for name, rows in read_listing(path, (5, 6)):
            if name in found:
                raise DataError(f"{path}: {name} is listed a second time")
            found[name] = scored_from(rows)
    return [found.get(image.name) for image in images]
