"""Undoes part of the training, which with few people fits the network to just those people."""

import torch
from torch import nn

from edgesight.tools.train.ear.network import EdgeEar, Mlp

PULL_BACK = 0.3
LAST_MLP_SHARE = 0.25


@torch.no_grad()
def pull_back(layers: nn.Module, start: nn.Module) -> None:
    for weight, first in zip(layers.parameters(), start.parameters(), strict=True):
        weight.lerp_(first.to(weight), PULL_BACK)


@torch.no_grad()
def soften_last_stage(network: EdgeEar, start: EdgeEar) -> None:
    """Its MLPs learn to draw every ear towards a training person, and so blur everybody else."""
    pull_back(network.stage(-1), start.stage(-1))
    for layer in network.stage(-1).modules():
        if isinstance(layer, Mlp):
            layer.scale.mul_(LAST_MLP_SHARE)
