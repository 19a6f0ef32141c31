"""Quick gradients for a depthwise filter that is about as large as its map.

On a CPU, torch's own take a quarter of a training step.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

MAX_PIXELS = 64  # the cost grows with the square of this


@cache
def taps(height: int, width: int, kernel: int) -> Tensor:
    """For each (output, input) pair of pixels, the tap that joins them; kernel² if none does."""
    pixels = torch.cartesian_prod(torch.arange(height), torch.arange(width))
    offsets = pixels[None] - pixels[:, None] + kernel // 2
    inside = ((offsets >= 0) & (offsets < kernel)).all(-1)
    return torch.where(inside, offsets[..., 0] * kernel + offsets[..., 1], kernel**2).flatten()


def filtered(maps: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.conv2d(maps, weight, bias, padding=weight.shape[-1] // 2, groups=len(weight))


class SmallMapFilter(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(maps, weight)
        return filtered(maps, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps, weight = context.saved_tensors
        _, channels, height, width = maps.shape
        kernel = weight.shape[-1]
        outputs, inputs = (
            x.permute(0, 2, 3, 1).reshape(-1, channels).T.contiguous().unflatten(1, (len(maps), -1))
            for x in (gradient, maps)
        )
        pairs = (outputs.mT @ inputs).flatten(1)
        sums = pairs.new_zeros(channels, kernel**2 + 1)
        sums.scatter_add_(1, taps(height, width, kernel).expand_as(pairs), pairs)
        by_weight = sums[:, :-1].reshape(weight.shape)
        return filtered(gradient, weight.flip(2, 3)), by_weight, outputs.sum((1, 2))
