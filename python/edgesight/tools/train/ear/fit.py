"""One phase of training: one network at one input size."""

import math
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edgesight.tools.train.ear.loss import Classifier
from edgesight.tools.train.ear.network import EdgeEar
from edgesight.tools.train.ear.people import People, as_batch
from edgesight.tools.train.ear.recipe import EarRecipe
from edgesight.tools.train.loop import Checkpoint, optimise
from edgesight.tools.train.muon import Muon

WEIGHT_DECAY = 0.05
# AdamW moves all of a filter's taps at once, which shifts its output far more than Muon's steps.
HIDDEN_RATE_SHARE = 0.15


def make_optimisers(
    network: EdgeEar, classifier: Classifier, recipe: EarRecipe
) -> list[torch.optim.Optimizer]:
    """AdamW, but the quick recipe gives Muon the hidden layers that mix channels."""
    mixing, groups = [], []
    for name, weight in [*network.named_parameters(), *classifier.named_parameters()]:
        scalar = weight.ndim == 1 or name.endswith("temperature")
        hidden = recipe.quick and name.startswith("stages")
        if hidden and not scalar and weight.shape[1] > 3:
            mixing.append(weight)
        else:
            share = HIDDEN_RATE_SHARE if hidden else 1
            decay = 0 if scalar else WEIGHT_DECAY
            groups.append({"params": [weight], "rate_share": share, "weight_decay": decay})
    rate = recipe.learning_rate
    adamw = torch.optim.AdamW(groups, rate, fused=True)
    return [Muon(mixing, rate, WEIGHT_DECAY), adamw] if mixing else [adamw]


def fit(
    network: EdgeEar,
    classifier: Classifier,
    people: People,
    recipe: EarRecipe,
    phase: int,
    checkpoint: Path,
    device: torch.device,
) -> None:
    """Train both in place, from `checkpoint` if that exists."""
    side, count = recipe.phases[phase].side, len(people.crops)
    batch_size = min(recipe.batch_size, count)
    batches = count // batch_size
    steps = math.ceil(recipe.phases[phase].epochs * batches)
    # The first stage has settled after one phase, and its gradients cost a fifth of a step.
    network.stage(0).requires_grad_(phase == 0 or not recipe.phases[phase].narrow)

    @lru_cache(1)
    def order(epoch: int) -> NDArray[np.int64]:
        return np.random.default_rng([recipe.seed, phase, epoch, 0]).permutation(count)

    def losses_at(step: int) -> dict[str, Tensor]:
        epoch, batch = divmod(step, batches)
        chosen = order(epoch)[batch * batch_size :][:batch_size]
        random = np.random.default_rng([recipe.seed, phase, step, 1])
        views = [people.crops[n].varied(side, random, recipe.quick) for n in chosen]
        labels = torch.as_tensor(people.labels[chosen], device=device)
        return {"loss": classifier(network(as_batch(views, device)), labels)}

    # Only the lengths of this phase and of later ones may change on resuming.
    settings = asdict(recipe) | {"prelude": recipe.prelude[:phase], "images": people.digest}
    del settings["epochs"]
    settings["side"], settings["narrow"] = side, recipe.phases[phase].narrow
    optimise(
        nn.ModuleDict({"network": network, "classifier": classifier}).to(device),
        make_optimisers(network, classifier, recipe),
        losses_at,
        lambda step: recipe.rate_at(phase, step, steps),
        steps,
        Checkpoint(checkpoint, settings),
        f"training at {side} px",
    )
