"""Decides which maps are kept whole, and which layers wait until their rows are wanted."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from edgesight.compiler.graph import Layer, Op, in_order, readers_of

# Threads recompute the rows where their bands meet, and that overlap grows along a chain. So a
# chain ends once it has this much of it and its maps are small, both in pixels of the input.
_CHEAP_STRIDE = 8
_MOST_OVERLAP = 8


@dataclass(frozen=True)
class Schedule:
    layers: list[Layer]
    outputs: list[Layer]
    streamed: set[Layer]
    deferred: set[Layer]


def _can_chain(layer: Layer, following: Layer) -> bool:
    whole = following.op.reads_whole_map or layer.op in (Op.ATTENTION, Op.AVERAGE)
    return layer.op.makes_spans == following.op.makes_spans and not whole


def schedule(outputs: list[Layer], eager_outputs: list[Layer]) -> Schedule:
    layers = in_order(outputs)
    readers = readers_of(layers)
    eager = set(in_order(eager_outputs))
    streamed, overlap = set(), 0.0
    for layer, following in pairwise(layers):
        stride = layers[0].size[0] / layer.size[0]
        worth_ending = (
            following.op == Op.CONV
            and following in eager
            and round(stride) >= _CHEAP_STRIDE
            and overlap >= _MOST_OVERLAP
        )
        upsampled = any(term.upsampled and term.input is layer for term in following.terms)
        if (
            readers[layer] == [following]
            and layer not in outputs
            and not (upsampled or worth_ending)
            and _can_chain(layer, following)
        ):
            streamed.add(layer)
        else:
            overlap = 0.0
        down = following.windows[0]
        overlap += max(down.extent - down.stride, 0) / 2 * stride
    deferred = {layer for layer in outputs if layer not in eager and not readers[layer]}
    return Schedule(layers, outputs, streamed, deferred)
