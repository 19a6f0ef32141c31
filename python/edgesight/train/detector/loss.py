"""The loss: a score that predicts its own box's overlap, a box, and landmarks."""

import torch
from torch import Tensor
from torch.nn import functional

from edgesight.train.detector.network import BOX, LANDMARKS, SCORE
from edgesight.train.detector.targets import Targets

BOX_WEIGHT = 1.5
LANDMARK_WEIGHT = 1.0


def overlap_and_penalty(boxes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and distance IoU's penalty, which still has a gradient where boxes do not meet."""
    low, high = torch.minimum(boxes, truth), torch.maximum(boxes, truth)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(dim=1)
    areas = sum((box[:, 2:] - box[:, :2]).prod(dim=1) for box in (boxes, truth))
    error = boxes - truth
    distance = ((error[:, :2] + error[:, 2:]) / 2).square().sum(dim=1)
    diagonal = (high[:, 2:] - low[:, :2]).square().sum(dim=1)
    return shared / (areas - shared), distance / diagonal


def detection_losses(levels: list[Tensor], targets: Targets) -> dict[str, Tensor]:
    """Weighted terms, each per cell that has a face. Training minimises their sum."""
    cells = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], 1).flatten(
        0, 1
    )
    logits, positives = cells[:, SCORE], cells[targets.positives]
    count = max(len(positives), 1)

    centres, log_extents = positives[:, BOX].chunk(2, dim=1)
    halves = log_extents.clamp(max=6).exp() / 2
    boxes = torch.cat([centres - halves, centres + halves], dim=1)
    overlap, penalty = overlap_and_penalty(boxes, targets.xyxy)

    # Quality focal loss (Li et al., 2020): suppression then keeps the best-placed box.
    quality = torch.zeros_like(logits).index_put((targets.positives,), overlap.detach())
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = entropy * (logits.sigmoid() - quality).square()

    sizes = (targets.xyxy[:, 2:] - targets.xyxy[:, :2]).prod(dim=1, keepdim=True).sqrt()
    errors = (positives[:, LANDMARKS] - targets.landmarks.nan_to_num()).abs() / sizes
    return {
        "score": (focal * targets.counted).sum() * 2 / count,
        "box": (1 - overlap + penalty).sum() * BOX_WEIGHT / count,
        "landmarks": (errors * targets.landmarks.isfinite()).mean(1).sum()
        * LANDMARK_WEIGHT
        / count,
    }
