"""Gathers the training photos: their labels, and how often each is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgesight.core.errors import DataError
from edgesight.core.geometry import box_overlaps
from edgesight.media.images import find_images
from edgesight.tools.train.detector.faces import Faces, Floats
from edgesight.tools.train.detector.label_file import read_label_file
from edgesight.tools.train.detector.photos import Photo
from edgesight.tools.train.detector.teacher import teach

SAME_FACE_IOU, OTHER_FACE_IOU = 0.5, 0.1
# Photos are drawn by the square root of their number of faces, counted up to this.
CROWD = 25


@dataclass(frozen=True)
class TrainingFolder:
    folder: Path
    label_file: Path | None
    share: float

    def listing(self) -> dict[Path, Faces | None]:
        """The photos, with the labels that they come with."""
        if self.label_file is None:
            return dict.fromkeys(find_images([self.folder]))
        labels = read_label_file(self.label_file)
        if missing := [name for name in labels if not (self.folder / name).is_file()]:
            raise DataError(
                f"{self.folder} lacks {len(missing)} of the {len(labels)} images that "
                f"{self.label_file} names, such as {missing[0]!r}"
            )
        return {self.folder / name: faces for name, faces in labels.items()}


def gather(
    sources: Sequence[TrainingFolder], teacher: str, cache: Path
) -> tuple[list[Photo], Floats]:
    """All photos, and weights that give each source its share of the draws."""
    # Listed first, so that a mistake in the last source does not wait for the teacher.
    listings = [source.listing() for source in sources]
    photos: list[Photo] = []
    weights = []
    for source, listing in zip(sources, listings, strict=True):
        taught = teach(teacher, list(listing), cache) if listing else {}
        if not taught:
            raise DataError(f"{source.label_file or source.folder}: no readable image")
        labelled = [
            Photo(path, merge_labels(listing[path], faces, scale))
            for path, (faces, scale) in taught.items()
        ]
        interest = np.sqrt(np.clip([np.sum(~photo.faces.ignored) for photo in labelled], 1, CROWD))
        weights.append(interest / interest.sum() * source.share)
        photos += labelled
    if all(photo.faces.ignored.all() for photo in photos):
        raise DataError("neither the labels nor the teacher give a single face to learn from")
    return photos, np.concatenate(weights)


def merge_labels(given: Faces | None, taught: Faces, scale: float) -> Faces:
    """Given labels stand. The teacher adds landmarks, and has faces that they lack ignored."""
    if given is None:
        return taught
    given = replace(given, xyxy=given.xyxy * scale, landmarks=given.landmarks * scale)
    # A photo labelled as empty is background, whatever the teacher sees in it.
    if not len(given) or not len(taught):
        return given
    overlaps = box_overlaps(given.xyxy, taught.xyxy)
    matched = overlaps.max(axis=1) >= SAME_FACE_IOU
    landmarks = np.where(matched[:, None, None], taught.landmarks[overlaps.argmax(axis=1)], np.nan)
    marked = np.isfinite(given.landmarks).all(axis=(1, 2))
    landmarks[marked] = given.landmarks[marked]
    missed = taught[(overlaps.max(axis=0) < OTHER_FACE_IOU) & ~taught.ignored]
    return Faces.concatenate(
        [
            replace(given, landmarks=landmarks, clear=matched | marked),
            replace(missed, ignored=np.ones(len(missed), bool)),
        ]
    )
