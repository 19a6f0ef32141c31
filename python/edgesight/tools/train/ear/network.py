"""EdgeEar: EdgeNeXt-XS with low-rank linear layers (LoRaLin) in its last stage.

Between layers, maps are (batch, height, width, channels).
"""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgesight.tools.train.ear.depthwise import MAX_PIXELS, SmallMapFilter

INPUT_SIDE = 128
STRIDE = 32
EMBEDDING_WIDTH = 512
WIDTHS = (32, 64, 100, 192)
DEPTHS = (3, 3, 9, 3)
KERNELS = (3, 5, 7, 9)
SPLITS = (0, 2, 3, 4)  # channel groups in the attention block that ends a stage; 0: no such block
HEADS = 4
EXPANSION = 4
POSITION_FEATURES = 32  # for each axis
NORM_EPSILON = 1e-6
QKV_GAMMA, MLP_GAMMA = 0.5, 0.6


class LoRaLin(nn.Module):
    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Linear(inputs, rank, bias=False)
        self.up = nn.Linear(rank, outputs)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.up(self.down(features))
        return result


def rank_for(gamma: float | None, narrow_side: int) -> int | None:
    return None if gamma is None else max(2, math.floor(gamma * narrow_side))


def linear(inputs: int, outputs: int, rank: int | None) -> nn.Linear | LoRaLin:
    return nn.Linear(inputs, outputs) if rank is None else LoRaLin(inputs, outputs, rank)


class Conv(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Depthwise(Conv):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__(width, width, kernel, padding=kernel // 2, groups=width)

    def forward(self, maps: Tensor) -> Tensor:
        small = self.training and maps.shape[1] * maps.shape[2] <= MAX_PIXELS
        if not (small and maps.is_cpu and self.kernel_size[0] > 3):
            return super().forward(maps)
        planes = maps.permute(0, 3, 1, 2)
        result: Tensor = SmallMapFilter.apply(planes, self.weight, self.bias)  # type: ignore[no-untyped-call]
        return result.permute(0, 2, 3, 1)


class Mlp(nn.Module):
    """Norm, widen, GELU, narrow and scale: the end of every residual branch."""

    def __init__(self, width: int, rank: int | None) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, NORM_EPSILON)
        self.widen = linear(width, EXPANSION * width, rank)
        self.narrow = linear(EXPANSION * width, width, rank)
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.narrow(functional.gelu(self.widen(self.norm(maps)))) * self.scale
        return result


class ConvBlock(nn.Module):
    def __init__(self, width: int, kernel: int, rank: int | None) -> None:
        super().__init__()
        self.depthwise = Depthwise(width, kernel)
        self.mlp = Mlp(width, rank)

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = maps + self.mlp(self.depthwise(maps))
        return result


class Position(nn.Linear):
    """A learnt mix of sines and cosines of the row and the column, whatever the map's size."""

    def __init__(self, width: int) -> None:
        super().__init__(2 * POSITION_FEATURES, width)

    def forward(self, maps: Tensor) -> Tensor:
        height, width = maps.shape[1:3]
        rows = self.waves(height)[:, None].expand(-1, width, -1)
        columns = self.waves(width)[None].expand(height, -1, -1)
        return maps + super().forward(torch.cat([rows, columns], -1).to(maps))

    @staticmethod
    def waves(length: int) -> Tensor:
        turns = torch.arange(1, length + 1) / length
        frequencies = 10_000 ** -(torch.arange(0, POSITION_FEATURES, 2) / POSITION_FEATURES)
        angles = 2 * math.pi * turns[:, None] * frequencies
        return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class ChannelAttention(nn.Module):
    """Cross-covariance attention: in each head, channels attend to channels."""

    def __init__(self, width: int, qkv_rank: int | None, project_rank: int | None) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, NORM_EPSILON)
        self.qkv = linear(width, 3 * width, qkv_rank)
        self.temperature = nn.Parameter(torch.ones(HEADS, 1, 1))
        self.project = linear(width, width, project_rank)
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, maps: Tensor) -> Tensor:
        qkv = self.qkv(self.norm(maps)).flatten(1, 2).unflatten(2, (3, HEADS, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 4, 1).unbind()  # batch, head, channel, pixel
        queries, keys = functional.normalize(queries, dim=-1), functional.normalize(keys, dim=-1)
        cosines = queries @ keys.transpose(2, 3)
        mixed = (cosines * self.temperature).softmax(-1) @ values
        result: Tensor = self.project(mixed.permute(0, 3, 1, 2).reshape(maps.shape)) * self.scale
        return result


class AttentionBlock(nn.Module):
    """Chained depthwise filters on all channel groups but the last, attention, then the MLP."""

    def __init__(
        self, width: int, splits: int, positioned: bool, attention: ChannelAttention, mlp: Mlp
    ) -> None:
        super().__init__()
        self.group_width = math.ceil(width / splits)
        self.filters = nn.ModuleList(Depthwise(self.group_width, 3) for _ in range(splits - 1))
        self.position = Position(width) if positioned else nn.Identity()
        self.attention = attention
        self.mlp = mlp

    def forward(self, maps: Tensor) -> Tensor:
        groups = list(torch.split(maps, self.group_width, -1))
        for n, layer in enumerate(self.filters):
            groups[n] = layer(groups[n] + groups[n - 1] if n else groups[n])
        mixed = self.position(torch.cat(groups, -1))
        result: Tensor = maps + self.mlp(mixed + self.attention(mixed))
        return result


class Stage(nn.Module):
    def __init__(self, entry: nn.Sequential, blocks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.entry = entry
        self.blocks = nn.Sequential(*blocks)

    @property
    def conv(self) -> Conv:
        return next(layer for layer in self.entry if isinstance(layer, Conv))

    @property
    def norm(self) -> nn.LayerNorm:
        return next(layer for layer in self.entry if isinstance(layer, nn.LayerNorm))

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.blocks(self.entry(maps))
        return result


class EdgeEar(nn.Module):
    """RGB of -1 to 1, as (n, 3, 128, 128), in; (n, 512) embeddings of any length out.

    With `edgeface_gamma` it is the paper's control instead, EdgeFace-XS, where every linear layer
    has that gamma. Other `widths` and `depths` give a smaller network to grow this one from.
    """

    def __init__(
        self,
        edgeface_gamma: float | None = None,
        widths: Sequence[int] = WIDTHS,
        depths: Sequence[int] = DEPTHS,
    ) -> None:
        super().__init__()
        self.stages = nn.Sequential(
            *(make_stage(n, widths, depth, edgeface_gamma) for n, depth in enumerate(depths))
        )
        self.norm = nn.LayerNorm(widths[-1], NORM_EPSILON)
        self.head = linear(widths[-1], EMBEDDING_WIDTH, rank_for(edgeface_gamma, WIDTHS[-1]))

    def stage(self, n: int) -> Stage:
        return cast(Stage, self.stages[n])

    @torch.no_grad()
    def initialise(self, layer_scale: float) -> None:
        """Xavier's random weights, as the paper starts from."""
        for layer in self.modules():
            if isinstance(layer, (nn.Linear, nn.Conv2d)):
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    layer.bias.zero_()
            elif isinstance(layer, (Mlp, ChannelAttention)):
                layer.scale.fill_(layer_scale)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.stages(images.permute(0, 2, 3, 1))
        embeddings: Tensor = self.head(self.norm(maps.mean((1, 2))))
        return embeddings


def make_stage(n: int, widths: Sequence[int], depth: int, edgeface_gamma: float | None) -> Stage:
    width = widths[n]
    if n == 0:
        entry = nn.Sequential(Conv(3, width, 4, 4), nn.LayerNorm(width, NORM_EPSILON))
    else:
        before = widths[n - 1]
        entry = nn.Sequential(nn.LayerNorm(before, NORM_EPSILON), Conv(before, width, 2, 2))
    # Ranks follow the full widths, so that growing a smaller network leaves them as they are.
    qkv_rank = project_rank = mlp_rank = rank_for(edgeface_gamma, WIDTHS[n])
    if edgeface_gamma is None and n == len(WIDTHS) - 1:
        qkv_rank, mlp_rank = rank_for(QKV_GAMMA, WIDTHS[n]), rank_for(MLP_GAMMA, WIDTHS[n])
    blocks: list[nn.Module] = [
        ConvBlock(width, KERNELS[n], mlp_rank) for _ in range(depth - bool(SPLITS[n]))
    ]
    if SPLITS[n]:
        attention = ChannelAttention(width, qkv_rank, project_rank)
        blocks.append(AttentionBlock(width, SPLITS[n], n == 1, attention, Mlp(width, mlp_rank)))
    return Stage(entry, blocks)
