"""The loss: a score that predicts its own box's overlap, a box, and landmarks."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgesight.tools.train.detector.network import BOX, LANDMARKS, SCORE
from edgesight.tools.train.detector.review import Review, review
from edgesight.tools.train.detector.targets import Targets

SCORE_WEIGHT, BOX_WEIGHT, LANDMARK_WEIGHT, AXIS_WEIGHT = 2.0, 1.0, 12.0, 2.0
# Small and unclear faces count for less: they are many, and often look just like background.
FULL_WEIGHT_SIZE, UNCLEAR_WEIGHT = 14, 0.6
# Landmarks count from the first size as shown, and in full from the second.
LANDMARK_SIZES = (16, 36)
LANDMARK_SQUARED_UP_TO = 0.3  # of the face's size
# From the five landmarks: the line through the eyes, and that from the eyes to the mouth.
AXES = ((-1, 1, 0, 0, 0), (-0.5, -0.5, 0, 0.5, 0.5))


def overlap_and_penalty(boxes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and distance IoU's penalty, which still has a gradient where boxes do not meet."""
    low, high = torch.minimum(boxes, truth), torch.maximum(boxes, truth)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(dim=1)
    areas = sum((box[:, 2:] - box[:, :2]).prod(dim=1) for box in (boxes, truth))
    error = boxes - truth
    distance = ((error[:, :2] + error[:, 2:]) / 2).square().sum(dim=1)
    diagonal = (high[:, 2:] - low[:, :2]).square().sum(dim=1)
    return shared / (areas - shared), distance / diagonal


def detection_losses(levels: list[Tensor], targets: Targets) -> tuple[dict[str, Tensor], Review]:
    """Weighted terms, each per cell that has a face. Training minimises their sum."""
    cells = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1)
    cells = cells.flatten(0, 1)
    logits, positives = cells[:, SCORE], cells[targets.positives]
    scores, count = logits.sigmoid(), max(len(positives), 1)

    faces = targets.faces[targets.owners]
    corners, strides = targets.grid_at(targets.positives)
    points = np.hstack([faces.xyxy.reshape(-1, 2, 2), faces.landmarks]) - corners[:, None]
    truth = cells.new_tensor(points / strides[:, None]).flatten(1)
    true_boxes, true_landmarks = truth[:, :4], truth[:, 4:]
    weights = cells.new_tensor(
        (faces.sizes / FULL_WEIGHT_SIZE).clip(max=np.where(faces.clear, 1, UNCLEAR_WEIGHT))
    )

    centres, log_extents = positives[:, BOX].chunk(2, dim=1)
    halves = log_extents.clamp(max=6).exp() / 2
    boxes = torch.cat([centres - halves, centres + halves], dim=1)
    overlap, penalty = overlap_and_penalty(boxes, true_boxes)

    # Quality focal loss (Li et al., 2020): suppression then keeps the best-placed box.
    judged = review(
        scores.numpy(force=True), cells.numpy(force=True), overlap.numpy(force=True), targets
    )
    wanted = cells.new_tensor(judged.wanted_scores)
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    focal = entropy * (scores - wanted).square()
    focal = focal.sum() - (focal[targets.positives] * (1 - weights)).sum()

    errors = (positives[:, LANDMARKS] - true_landmarks.nan_to_num()) * true_landmarks.isfinite()
    errors = errors * cells.new_tensor(strides / faces.sizes[:, None])
    shown = cells.new_tensor(np.interp(faces.sizes, LANDMARK_SIZES, (0, 1)))
    axis_errors = (cells.new_tensor(AXES) @ errors.view(-1, 5, 2)).abs().mean((1, 2))
    point_errors = functional.huber_loss(
        errors, torch.zeros_like(errors), reduction="none", delta=LANDMARK_SQUARED_UP_TO
    ).mean(1)
    losses = {
        "score": focal * SCORE_WEIGHT / count,
        "box": ((1 - overlap + penalty) * weights).sum() * BOX_WEIGHT / count,
        "landmarks": point_errors @ shown * LANDMARK_WEIGHT / count,
        "axes": axis_errors @ shown * AXIS_WEIGHT / count,
    }
    return losses, judged
