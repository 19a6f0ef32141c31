"""Replaces the trained head by one that suits people whom the network never saw.

A classifier's head keeps mostly what parts the training people. This one keeps every direction,
and shrinks those in which one person's images vary.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgesight.tools.train.ear.network import INPUT_SIDE, EdgeEar, LoRaLin
from edgesight.tools.train.ear.people import People, embed

VIEWS = 6000
SHRINKAGE = 0.1  # of the mean variance, added to each direction's


def last_layer(network: EdgeEar) -> nn.Linear:
    return network.head.up if isinstance(network.head, LoRaLin) else network.head


def before_last_layer(network: EdgeEar) -> nn.Module:
    """The network up to there. It shares its weights."""
    twin = EdgeEar()
    twin.stages, twin.norm = network.stages, network.norm
    twin.add_module(
        "head", network.head.down if isinstance(network.head, LoRaLin) else nn.Identity()
    )
    return twin


@torch.no_grad()
def whiten(layer: nn.Linear, features: Tensor, people: Tensor) -> None:
    """`features` are the layer's inputs, and `people` numbers their owners from 0."""
    features = features.double()
    members = functional.one_hot(people).double()
    deviations = features - members @ (members.T @ features / members.sum(0).clamp(min=1)[:, None])
    variances, directions = torch.linalg.eigh(deviations.T @ deviations / len(features))
    transform = (directions / (variances + SHRINKAGE * variances.mean() + 1e-12).sqrt()).T
    # Orthonormal columns spread the result over the embedding, and change no cosine.
    noise = torch.randn(layer.weight.shape, generator=torch.Generator().manual_seed(0))
    weight = torch.linalg.qr(noise.double()).Q @ transform
    layer.weight.copy_(weight)
    layer.bias.copy_(-weight @ features.mean(0))


def whiten_head(network: EdgeEar, people: People, device: torch.device) -> None:
    chosen = people.sample(VIEWS)
    views = [people.crops[n].plain(INPUT_SIDE) for n in chosen]
    features = embed(before_last_layer(network), views, device)
    whiten(last_layer(network), features, torch.as_tensor(people.labels[chosen]))
