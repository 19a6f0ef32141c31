"""The training loop. Data and learning rate are functions of the step, so a run resumes exactly."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from edgesight.errors import ArgumentError, ModelError
from edgesight.files import replacing
from edgesight.train.detector.loss import detection_losses
from edgesight.train.detector.mosaics import MOSAIC_SIDE, Mosaics
from edgesight.train.detector.network import Nano
from edgesight.train.detector.targets import make_targets
from edgesight.train.muon import Muon

WARMUP_STEPS = 200
DECAY_SHARE = 0.6
WEIGHT_DECAY = 0.02
# No batch norm follows a head, and its inputs are all positive: full steps would shake the boxes.
HEAD_RATE_SHARE = 0.1
CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    learning_rate: float
    seed: int

    def rate_at(self, step: int) -> float:
        """Warm up, hold, then fall linearly to zero."""
        rise = (step + 1) / min(WARMUP_STEPS, self.steps / 10)
        fall = (1 - step / self.steps) / DECAY_SHARE
        return self.learning_rate * min(rise, 1, fall)


def make_optimisers(network: Nano, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers that mix channels; AdamW for all else."""
    mixing, filters, heads, scalars = [], [], [], []
    for name, weight in network.named_parameters():
        if weight.ndim == 1:
            scalars.append(weight)
        elif name.startswith("heads"):
            heads.append(weight)
        elif weight.shape[1] == 1:
            filters.append(weight)
        else:
            mixing.append(weight)
    groups: list[dict[str, Any]] = [
        {"params": filters},
        {"params": heads, "rate_share": HEAD_RATE_SHARE},
        {"params": scalars, "weight_decay": 0.0},
    ]
    return [
        Muon(mixing, rate, WEIGHT_DECAY),
        torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, foreach=True),
    ]


def save_checkpoint(
    path: Path,
    recipe: Recipe,
    step: int,
    network: Nano,
    optimisers: Sequence[torch.optim.Optimizer],
) -> None:
    state = {
        "recipe": asdict(recipe),
        "step": step,
        "network": network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
    }
    with replacing(path) as temporary:
        torch.save(state, temporary)


def load_checkpoint(
    path: Path, recipe: Recipe, network: Nano, optimisers: Sequence[torch.optim.Optimizer]
) -> int:
    """Restore a run and return its next step. Only the number of steps may have changed."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        step: int = state["step"]
    except Exception as error:  # the unpickler raises whatever the damage leads it to
        raise ModelError(f"{path}: not a readable checkpoint; delete it to start again") from error
    if state["recipe"] | {"steps": recipe.steps} != asdict(recipe) or step > recipe.steps:
        raise ArgumentError(
            f"{path} is at step {step} of a run with other settings, {state['recipe']}: "
            "repeat those, or choose a new output folder"
        )
    network.load_state_dict(state["network"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    return step


def fit(
    network: Nano,
    mosaics: Mosaics,
    recipe: Recipe,
    checkpoint: Path,
    device: torch.device,
) -> None:
    """Train `network` in place, from `checkpoint` if that exists."""
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = make_optimisers(network, recipe.learning_rate)
    start = load_checkpoint(checkpoint, recipe, network, optimisers) if checkpoint.exists() else 0
    saved_at = time.monotonic()
    averages: dict[str, float] = {}
    steps = range(start, recipe.steps)
    progress = tqdm(steps, "training", recipe.steps, initial=start, unit="step", mininterval=2)
    for step in progress:
        batch = [mosaics[step * recipe.batch_size + n] for n in range(recipe.batch_size)]
        pixels = torch.as_tensor(np.stack([image for image, _ in batch]), device=device)
        targets = make_targets([faces for _, faces in batch], MOSAIC_SIDE, device)
        losses = detection_losses(network(pixels.float().permute(0, 3, 1, 2)), targets)
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise ArgumentError(f"training diverged at step {step}: lower the learning rate")
        network.zero_grad()
        torch.autograd.backward(total)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = recipe.rate_at(step) * group.get("rate_share", 1)
            optimiser.step()

        share = max(1 / (step - start + 1), 0.005)
        for name, loss in losses.items():
            averages[name] = (1 - share) * averages.get(name, 0.0) + share * loss.item()
        progress.set_postfix(averages, refresh=False)
        if step + 1 == recipe.steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            save_checkpoint(checkpoint, recipe, step + 1, network, optimisers)
            saved_at = time.monotonic()
