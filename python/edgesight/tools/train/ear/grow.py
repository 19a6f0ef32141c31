"""Grows the narrow network into EdgeEar, which then computes nearly the same embeddings.

New channels and blocks start silent: they keep their random filters, but write zeros.
"""

import math

import torch
from torch import Tensor, nn

from edgesight.tools.train.ear.network import (
    HEADS,
    SPLITS,
    AttentionBlock,
    ChannelAttention,
    ConvBlock,
    EdgeEar,
    LoRaLin,
    Mlp,
)

NARROW_WIDTHS = (24, 48, 88, 168)  # EdgeNeXt-XXS, which costs half as much
NARROW_DEPTHS = (2, 2, 6, 2)
NEW_BLOCK_SCALE = 0.3


def narrow_network(edgeface_gamma: float | None = None) -> EdgeEar:
    return EdgeEar(edgeface_gamma, NARROW_WIDTHS, NARROW_DEPTHS)


def places(old_width: int, new_width: int, groups: int = 1) -> Tensor:
    """Where each old channel goes, so that it stays in its group."""
    old, new = math.ceil(old_width / groups), math.ceil(new_width / groups)
    channels = torch.arange(old_width)
    return channels // old * new + channels % old


def ends(layer: nn.Module) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The weights of the part of `layer` that reads, and of the part that writes."""
    first, last = (layer.down, layer.up) if isinstance(layer, LoRaLin) else (layer, layer)
    return first.state_dict(), last.state_dict()


def silence(layer: nn.Module, rows: slice = slice(None)) -> None:
    for weight in ends(layer)[1].values():
        weight[rows] = 0


def copy_rows(old: nn.Module, new: nn.Module, rows: Tensor) -> None:
    for name, weight in new.state_dict().items():
        weight[rows] = old.state_dict()[name]


def copy_dense(
    old: nn.Module, new: nn.Module, columns: Tensor, rows: Tensor, fill: Tensor | None = None
) -> None:
    """Old outputs give new inputs no weight, or `fill`."""
    (old_first, old_last), (first, last) = ends(old), ends(new)
    reading = rows
    if isinstance(old, LoRaLin):
        reading = torch.arange(old.down.out_features)
        last["weight"][rows] = old_last["weight"]
    first["weight"][reading] = 0 if fill is None else fill
    first["weight"][reading[:, None], columns] = old_first["weight"]
    last["bias"][rows] = old_last["bias"]


def copy_norm(old: nn.LayerNorm, new: nn.LayerNorm, channels: Tensor) -> None:
    """Channels of zeros lower the variance."""
    copy_rows(old, new, channels)
    new.weight[channels] *= math.sqrt(len(old.weight) / len(new.weight))


def copy_normed(
    norms: tuple[nn.LayerNorm, nn.LayerNorm],
    layers: tuple[nn.Module, nn.Module],
    columns: Tensor,
    rows: Tensor,
) -> None:
    """A norm and the layer after it. Zeros also dilute the mean, but the norm turns them into
    minus that mean, so the layer can take off the rest."""
    copy_norm(*norms, columns)
    weight = ends(layers[0])[0]["weight"]
    fill = (weight.movedim(1, -1) @ norms[1].weight[columns]).unsqueeze(1) / len(columns)
    copy_dense(*layers, columns, rows, fill)


def grow_mlp(old: Mlp, new: Mlp, channels: Tensor) -> None:
    hidden = torch.arange(len(ends(old.widen)[1]["bias"]))
    copy_normed((old.norm, new.norm), (old.widen, new.widen), channels, hidden)
    copy_dense(old.narrow, new.narrow, hidden, channels)
    new.scale[channels] = old.scale


def grow_attention(old: ChannelAttention, new: ChannelAttention, channels: Tensor) -> None:
    old_width, width = len(old.scale), len(new.scale)
    silence(new.qkv, slice(2 * width, None))
    silence(new.project)
    rows = places(3 * old_width, 3 * width, 3 * HEADS)
    copy_normed((old.norm, new.norm), (old.qkv, new.qkv), channels, rows)
    copy_dense(old.project, new.project, places(old_width, width, HEADS), channels)
    ends(new.project)[0]["weight"].mul_(width / old_width)  # new keys take part of the softmax
    new.temperature.copy_(old.temperature)
    new.scale[channels] = old.scale


def grow_block(old: nn.Module, new: nn.Module, channels: Tensor) -> None:
    if isinstance(old, ConvBlock) and isinstance(new, ConvBlock):
        copy_rows(old.depthwise, new.depthwise, channels)
    else:
        assert isinstance(old, AttentionBlock) and isinstance(new, AttentionBlock)
        for old_filter, new_filter in zip(old.filters, new.filters, strict=True):
            copy_rows(old_filter, new_filter, torch.arange(old.group_width))
        silence(new.position)
        copy_rows(old.position, new.position, channels)
        grow_attention(old.attention, new.attention, channels)
    grow_mlp(old.mlp, new.mlp, channels)


@torch.no_grad()
def grow(narrow: EdgeEar, network: EdgeEar) -> None:
    """Fill `network`, which is newly initialised with biases of zero."""
    for mlp in (layer for layer in network.modules() if isinstance(layer, Mlp)):
        silence(mlp.narrow)
        mlp.scale.fill_(NEW_BLOCK_SCALE)
    inputs = torch.arange(3)
    for n, splits in enumerate(SPLITS):
        old, new = narrow.stage(n), network.stage(n)
        channels = places(old.conv.out_channels, new.conv.out_channels, splits or 1)
        silence(new.conv)
        if n == 0:
            copy_dense(old.conv, new.conv, inputs, channels)
            copy_norm(old.norm, new.norm, channels)
            for weight in new.conv.parameters():  # no layer follows this norm to mend its mean
                weight[channels] -= weight[channels].mean(0)
        else:
            copy_normed((old.norm, new.norm), (old.conv, new.conv), inputs, channels)
        for k, block in enumerate(old.blocks):
            grow_block(block, new.blocks[-1 if isinstance(block, AttentionBlock) else k], channels)
        inputs = channels
    outputs = torch.arange(len(ends(narrow.head)[1]["bias"]))
    copy_normed((narrow.norm, network.norm), (narrow.head, network.head), inputs, outputs)
