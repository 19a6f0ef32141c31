"""Finds the layers that work in floats even in int8, and gives them suitable operators."""

import numpy as np

from edgesight.compiler.ir.graph import Layer, Term, in_order, readers_of, reading
from edgesight.compiler.ir.operators import Activation, Op, Trait

_CLIPPED_SIDES = (3, 5, 7, 9)


def mark_floats(outputs: list[Layer]) -> None:
    """Norms, attention and long chains of residuals would be served poorly by 16 bits.

    So floats begin at an operator that needs them, or at the sums that feed only such operators,
    and go on until a dense convolution that is more than a linear layer.
    """
    layers = in_order(outputs)
    readers = readers_of(layers)
    for layer in layers:
        inherits = any(term.input.keeps_floats for term in layer.terms)
        feeds = bool(readers[layer]) and not any(x.has(Trait.INTEGERS) for x in readers[layer])
        if layer.op == Op.CONV:
            # Errors in the layers on a single pixel would go straight into the result.
            wanted = inherits or feeds or layer.size == (1, 1)
            linear = layer.is_pointwise and layer.activation == Activation.NONE and wanted
            layer.keeps_floats = linear or layer.activation == Activation.GELU
        else:
            steep = layer.activation == Activation.LEAKY and np.abs(layer.alpha).max() >= 1
            needs = steep or not layer.has(Trait.INTEGERS)
            layer.keeps_floats = needs or inherits or (feeds and layer.op == Op.DEPTHWISE)


def lower_floats(outputs: list[Layer], fixed_size: bool) -> None:
    layers = in_order(outputs)
    readers = readers_of(layers)
    for layer in filter(lambda x: x.keeps_floats, layers):
        plain = layer.activation == Activation.NONE
        if layer.op == Op.CONV:
            layer.op = Op.LINEAR
        elif plain and fixed_size and layer.op == Op.DEPTHWISE and _can_clip(layer):
            layer.op, layer.options = Op.CLIPPED_DEPTHWISE, {"side": layer.windows[0].size}
        elif plain and layer.op == Op.MIX and len(layer.parts) == 1 and len(layer.terms) == 2:
            for term, other in (layer.terms, layer.terms[::-1]):
                if readers[term.input] == [layer] and _absorb(layer, term, other):
                    break


def separate_margins(outputs: list[Layer]) -> None:
    """Copies a map that one layer needs gapless and another reads with padding."""
    layers = in_order(outputs)
    gapless = {y for x in layers if x.has(Trait.GAPLESS) for y in (x, x.input)}
    for layer in layers:
        across = layer.windows[1]
        if (across.before or across.after) and layer.input in gapless:
            layer.terms[0].input = reading(Op.SLICE, layer.input, first_channel=0)


def _can_clip(layer: Layer) -> bool:
    size = layer.windows[0].size
    centred = set(layer.windows) == {(size, 1, 1, size // 2, size // 2)}
    return centred and size in _CLIPPED_SIDES and layer.size[1] % 4 == 0


def _absorb(total: Layer, term: Term, addend: Term) -> bool:
    """Turns the sum of a linear layer and another map into that layer with an addend."""
    linear = term.input
    if (
        (linear.op, linear.activation, len(linear.terms)) != (Op.LINEAR, Activation.NONE, 1)
        or addend.input is linear
        or any(x.upsampled or (x.weights != 1).any() for x in (term, addend))
    ):
        return False
    total.op, total.like, total.bias = Op.LINEAR, None, total.bias + linear.bias
    total.parts = [[linear.terms[0], addend]]
    return True
