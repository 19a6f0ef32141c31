"""Judges a batch's predictions: what each score should have been, and what went wrong."""

from dataclasses import dataclass

import numpy as np

from edgesight.core.geometry import box_overlaps
from edgesight.tools.train.detector.faces import Faces, Floats
from edgesight.tools.train.detector.network import BOX
from edgesight.tools.train.detector.targets import Targets, cell_grid

# Task alignment (Feng et al., 2021): a face needs one good cell, and the network may choose which.
SCORE_POWER, OVERLAP_POWER = 0.5, 3
# Another cell that boxes a face well is no mistake, since suppression removes it.
DUPLICATE_IOU, DUPLICATE_SHARE = 0.5, 0.75
FALSE_SCORE, FALSE_IOU = 0.22, 0.15
MISSED_SCORE, MISSED_MIN_SIZE = 0.45, 12


@dataclass(frozen=True)
class Review:
    wanted_scores: Floats  # for each cell
    false_faces: list[Faces]  # for each image
    missed_faces: list[Faces]


def review(scores: Floats, cells: Floats, overlaps: Floats, targets: Targets) -> Review:
    """`cells` are the network's raw outputs, and `overlaps` the IoU of each positive's box."""
    positives, owners = targets.positives, targets.owners

    def best_of_each_face(values: Floats) -> Floats:
        best = np.zeros(len(targets.faces), np.float32)
        np.maximum.at(best, owners, values)
        return best

    wanted = np.zeros_like(scores)
    alignment = scores[positives] ** SCORE_POWER * overlaps**OVERLAP_POWER + 1e-12
    wanted[positives] = alignment * best_of_each_face(overlaps)[owners]
    wanted[positives] /= best_of_each_face(alignment)[owners]

    strays = np.setdiff1d(np.flatnonzero(scores > FALSE_SCORE), positives, assume_unique=True)
    corners, strides = targets.grid_at(strays)
    offsets, log_extents = np.hsplit(cells[strays, BOX], 2)
    centres, halves = corners + offsets * strides, np.exp(log_extents.clip(max=6)) * strides / 2
    boxes = np.hstack([centres - halves, centres + halves])
    images = strays // len(cell_grid(targets.side))
    found = best_of_each_face(scores[positives] * (overlaps >= DUPLICATE_IOU)) >= MISSED_SCORE
    found_by_image = np.split(found, np.cumsum(list(map(len, targets.labels)))[:-1])

    false_faces, missed_faces = [], []
    for image, (faces, is_found) in enumerate(zip(targets.labels, found_by_image, strict=True)):
        own, own_boxes = strays[images == image], boxes[images == image]
        nearest = box_overlaps(own_boxes, faces.xyxy).max(axis=1, initial=0)
        allowed = DUPLICATE_SHARE * nearest * (nearest >= DUPLICATE_IOU)
        wanted[own] = np.minimum(scores[own], allowed)
        false_faces.append(Faces.of_boxes(own_boxes[nearest < FALSE_IOU]))
        learnable = faces.clear & ~faces.ignored & (faces.sizes >= MISSED_MIN_SIZE)
        missed_faces.append(faces[learnable & ~is_found])
    wanted[targets.ignored] = scores[targets.ignored]
    return Review(wanted, false_faces, missed_faces)
