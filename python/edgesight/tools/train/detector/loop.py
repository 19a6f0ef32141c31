"""One step of the detector's training, and its optimisers and schedule."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgesight.tools.train.detector.hints import Hints
from edgesight.tools.train.detector.loss import detection_losses
from edgesight.tools.train.detector.mosaics import MOSAIC_SIDE, Mosaics
from edgesight.tools.train.detector.network import Nano
from edgesight.tools.train.detector.targets import make_targets
from edgesight.tools.train.loop import Checkpoint, optimise, trapezoid
from edgesight.tools.train.muon import Muon

WARMUP_STEPS = 200
DECAY_SHARE = 0.8
# Hints fade out over this share of the run. The rest is left to the labels, and runs faster.
HINT_SHARE = 0.5
WEIGHT_DECAY = 0.02
# No batch norm follows a head, and its inputs are all positive: full steps would shake the boxes.
HEAD_RATE_SHARE = 0.1


@dataclass(frozen=True)
class DetectorRecipe:
    steps: int
    batch_size: int
    learning_rate: float
    seed: int

    def rate_at(self, step: int) -> float:
        rise = (step + 1) / min(WARMUP_STEPS, self.steps / 10)
        return self.learning_rate * trapezoid(rise, step / self.steps, DECAY_SHARE)

    def hint_weight_at(self, step: int) -> float:
        return max(trapezoid(1, step / self.steps / HINT_SHARE, DECAY_SHARE), 0)


def make_optimisers(network: Nano, hints: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers that mix channels; AdamW for all else."""
    mixing, filters, heads, undecayed = [], [], [], list(hints.parameters())
    for name, weight in network.named_parameters():
        if weight.ndim == 1:
            undecayed.append(weight)
        elif name.startswith("heads"):
            heads.append(weight)
        elif weight.shape[1] == 1:
            filters.append(weight)
        else:
            mixing.append(weight)
    groups: list[dict[str, Any]] = [
        {"params": filters},
        {"params": heads, "rate_share": HEAD_RATE_SHARE},
        {"params": undecayed, "weight_decay": 0.0},
    ]
    return [
        Muon(mixing, rate, WEIGHT_DECAY),
        torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, foreach=True),
    ]


def fit(
    network: Nano,
    teachers: list[Hints],
    mosaics: Mosaics,
    recipe: DetectorRecipe,
    checkpoint: Path,
    device: torch.device,
) -> None:
    """Train `network` in place, from `checkpoint` if that exists."""
    hints = nn.ModuleList(teachers)
    both = nn.ModuleDict({"nano": network, "hints": hints})
    both.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def losses_at(step: int) -> dict[str, Tensor]:
        batch = [mosaics[step * recipe.batch_size + n] for n in range(recipe.batch_size)]
        images = [mosaic.pixels for mosaic in batch]
        pixels = torch.as_tensor(np.stack(images), device=device)
        features = network.features(pixels.float().permute(0, 3, 1, 2))
        levels = network.predict(features)
        targets = make_targets([mosaic.faces for mosaic in batch], MOSAIC_SIDE)
        losses, review = detection_losses(levels, targets)
        for mistaken in zip(batch, review.false_faces, review.missed_faces, strict=True):
            mosaics.note_mistakes(*mistaken)
        if weight := recipe.hint_weight_at(step):
            in_turn = teachers[step % len(teachers)]
            losses["hints"] = weight * in_turn(images, features, levels, [recipe.seed, 2, step])
        return losses

    settings = {name: value for name, value in asdict(recipe).items() if name != "steps"}
    mistakes = torch.from_numpy(mosaics.mistakes.records.view(np.uint8))
    optimisers = make_optimisers(network, hints, recipe.learning_rate)
    state = Checkpoint(checkpoint, settings, {"mistakes": mistakes})
    optimise(both, optimisers, losses_at, recipe.rate_at, recipe.steps, state)
