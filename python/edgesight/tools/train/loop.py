"""The training loop. Data and learning rate are functions of the step, so a run resumes exactly."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from edgesight.core.errors import ArgumentError, ModelError
from edgesight.core.files import replacing

CHECKPOINT_SECONDS = 60
MAX_GRADIENT_NORM = 5.0


def trapezoid(rise: float, progress: float, decay_share: float) -> float:
    """The share of the peak rate: follow `rise` up to 1, hold, then fall linearly to zero."""
    return min(rise, 1, (1 - progress) / decay_share)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    settings: dict[str, Any]  # what must not change on resuming
    extras: dict[str, Tensor] = field(default_factory=dict)  # further state, restored in place

    def save(self, step: int, network: nn.Module, optimisers: Sequence[Optimizer]) -> None:
        state = {
            "recipe": self.settings,
            "step": step,
            "network": network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in optimisers],
        }
        with replacing(self.path) as temporary:
            torch.save(state | self.extras, temporary)

    def restore(self, steps: int, network: nn.Module, optimisers: Sequence[Optimizer]) -> int:
        """Load the saved run, if there is one, and return the next step."""
        if not self.path.exists():
            return 0
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            step: int = state["step"]
            saved = {name: state["recipe"].get(name) for name in self.settings}
        except Exception as error:  # the unpickler raises whatever the damage leads it to
            message = f"{self.path}: not a readable checkpoint; delete it to start again"
            raise ModelError(message) from error
        others = {name: value for name, value in saved.items() if value != self.settings[name]}
        if others or step > steps:
            raise ArgumentError(
                f"{self.path} is at step {step} of a run with other settings, "
                f"{others or 'a longer one'}: repeat those, or choose a new output folder"
            )
        network.load_state_dict(state["network"])
        for optimiser, values in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(values)
        for name, tensor in self.extras.items():
            tensor.copy_(state[name])
        return step


def optimise(
    network: nn.Module,
    optimisers: Sequence[Optimizer],
    losses_at: Callable[[int], dict[str, Tensor]],
    rate_at: Callable[[int], float],
    steps: int,
    checkpoint: Checkpoint,
    title: str = "training",
) -> None:
    """Lower the sum of the losses. A parameter group's "rate_share" scales its rate."""
    network.train()
    start = checkpoint.restore(steps, network, optimisers)
    saved_at = time.monotonic()
    averages: dict[str, float] = {}
    progress = tqdm(range(start, steps), title, steps, initial=start, unit="step", mininterval=2)
    for step in progress:
        losses = losses_at(step)
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise ArgumentError(f"training diverged at step {step}: lower the learning rate")
        network.zero_grad()
        torch.autograd.backward(total)
        nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate_at(step) * group.get("rate_share", 1)
            optimiser.step()

        share = max(1 / (step - start + 1), 0.005)
        for name, loss in losses.items():
            averages[name] = (1 - share) * averages.get(name, 0.0) + share * loss.item()
        progress.set_postfix(averages, refresh=False)
        if step + 1 == steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            checkpoint.save(step + 1, network, optimisers)
            saved_at = time.monotonic()
