"""Gives the layers of a network of fixed size the operators that suit small maps."""

from __future__ import annotations

from edgesight.compiler.graph import Activation, Layer, Op, Term, in_order, readers_of

_CLIPPED_SIZES = (3, 5, 7, 9)


def lower(output: Layer) -> list[Layer]:
    """Changes the layers in place, and returns those that are left."""
    layers = in_order([output])
    readers = readers_of(layers)
    for layer in layers:
        plain = layer.activation == Activation.NONE
        if layer.is_pointwise and (plain or layer.activation == Activation.GELU):
            layer.op = Op.LINEAR
            layer.terms[0].weights = layer.terms[0].weights[:, 0, 0]
        elif plain and layer.op == Op.DEPTHWISE and _can_clip(layer):
            layer.op = Op.CLIPPED_DEPTHWISE
        elif plain and layer.op == Op.MIX and len(layer.parts) == 1 and len(layer.terms) == 2:
            for term, other in (layer.terms, layer.terms[::-1]):
                if readers[term.input] == [layer] and _absorb(layer, term, other):
                    break
    return in_order([output])


def _can_clip(layer: Layer) -> bool:
    size = layer.windows[0].size
    centred = set(layer.windows) == {(size, 1, 1, size // 2, size // 2)}
    return centred and size in _CLIPPED_SIZES and layer.size[1] % 4 == 0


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
