"""Decides which maps are kept whole, and which layers wait until their rows are wanted."""

from itertools import pairwise

from edgesight.compiler.ir.graph import Layer, in_order, readers_of
from edgesight.compiler.ir.operators import Op, Trait

# Threads recompute the rows where their bands meet, and that overlap grows along a chain. So a
# chain ends once it has this much of it and its maps are small, both in pixels of the input.
_CHEAP_STRIDE = 8
_MOST_OVERLAP = 8
_SPAN_PIXELS = 64


def _can_chain(layer: Layer, following: Layer) -> bool:
    """A chain makes single rows unless all its layers make spans, which short rows need."""
    alike = layer.has(Trait.SPANS) == following.has(Trait.SPANS)
    whole = layer.has(Trait.MAKES_WHOLE_MAP) or following.has(Trait.WHOLE_MAPS)
    return not whole and (alike or layer.size[1] >= _SPAN_PIXELS)


def schedule(outputs: list[Layer], eager_outputs: list[Layer]) -> list[Layer]:
    """Marks the layers, and returns them in the order that they run."""
    layers = in_order(outputs)
    readers = readers_of(layers)
    eager = set(in_order(eager_outputs))
    overlap = 0.0
    for layer, following in pairwise(layers):
        stride = layers[0].size[0] / layer.size[0]
        worth_ending = (
            following.op == Op.CONV
            and following in eager
            and round(stride) >= _CHEAP_STRIDE
            and overlap >= _MOST_OVERLAP
        )
        upsampled = any(term.upsampled and term.input is layer for term in following.terms)
        layer.streamed = (
            readers[layer] == [following]
            and layer not in outputs
            and not (upsampled or worth_ending)
            and _can_chain(layer, following)
        )
        if not layer.streamed:
            overlap = 0.0
        down = following.windows[0]
        overlap += max(down.extent - down.stride, 0) / 2 * stride
    for layer in outputs:
        layer.deferred = not (layer in eager or readers[layer] or layer.has(Trait.MAKES_WHOLE_MAP))
    return layers
