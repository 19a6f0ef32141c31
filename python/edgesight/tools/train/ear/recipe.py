"""The settings of a run."""

import math
from dataclasses import dataclass, replace
from typing import Any

from edgesight.core.errors import ArgumentError
from edgesight.tools.train.ear.network import INPUT_SIDE, STRIDE
from edgesight.tools.train.loop import trapezoid

WARMUP_STEPS = 60
FINE_TUNING_RATE = 2e-4
DECAY_SHARE = 0.7
LATER_RATE_SHARE = 0.5  # after the first phase


@dataclass(frozen=True)
class Phase:
    side: int
    epochs: float
    narrow: bool

    @property
    def work(self) -> float:
        return self.epochs * self.side**2 * (1 if self.narrow else 2)


@dataclass(frozen=True)
class EarRecipe:
    """The defaults are the paper's."""

    epochs: float = 1200
    batch_size: int = 256
    learning_rate: float = 3e-3
    loss: str = "softmax"
    label_smoothing: float = 0.1
    edgeface_gamma: float | None = None
    quick: bool = False  # Muon, a trapezoid schedule, more augmentation and a whitened head
    init: str | None = None  # an ear model, or ImageNet weights in a .safetensors file
    prelude: tuple[tuple[int, float], ...] = ()  # (side, epochs) for the narrow network
    seed: int = 0

    @property
    def fine_tune(self) -> bool:
        return self.init is not None and not self.init.lower().endswith(".safetensors")

    @property
    def whitens(self) -> bool:
        """A head that already serves many people is not fitted anew to a few."""
        return self.quick and not self.fine_tune

    @property
    def softens(self) -> bool:
        """Whether there are ImageNet weights to go part of the way back to."""
        return self.whitens and self.init is not None

    @property
    def phases(self) -> list[Phase]:
        prelude = [Phase(side, epochs, narrow=True) for side, epochs in self.prelude]
        return [*prelude, Phase(INPUT_SIDE, self.epochs, narrow=False)]

    def rate_at(self, phase: int, step: int, steps: int) -> float:
        """One schedule spans the phases, by the work done. Each phase warms up anew."""
        work = [each.work for each in self.phases]
        progress = (sum(work[:phase]) + work[phase] * step / steps) / sum(work)
        if not self.quick:
            return self.learning_rate * (1 + math.cos(math.pi * progress)) / 2
        rise = min(1, (step + 1) / min(WARMUP_STEPS, steps / 10))
        peak = self.learning_rate * (LATER_RATE_SHARE if phase else 1)
        return peak * rise * trapezoid(1, progress, DECAY_SHARE)


PAPER = EarRecipe()
QUICK = replace(PAPER, epochs=10, batch_size=64, learning_rate=2e-3, loss="cosface", quick=True)
RECIPES = {"quick": QUICK, "paper": PAPER}


def make_recipe(name: str, **changes: Any) -> EarRecipe:
    """The named recipe, with those of `changes` that are not None."""
    changes = {key: value for key, value in changes.items() if value is not None}
    recipe = replace(RECIPES[name], **changes)
    if recipe.fine_tune and "learning_rate" not in changes:
        recipe = replace(recipe, learning_rate=FINE_TUNING_RATE)
    if recipe.fine_tune and recipe.prelude:
        raise ArgumentError("--prelude trains a narrower network, so it cannot start from a model")
    if any(side % STRIDE for side, _ in recipe.prelude):
        raise ArgumentError(f"the side of a --prelude must be a multiple of {STRIDE}")
    return recipe
