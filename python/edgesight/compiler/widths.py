"""Chooses each map's integer width: bytes where a dense convolution reads it, else 16 bits."""

from __future__ import annotations

from dataclasses import replace

from edgesight.compiler.graph import Layer, Op, copied, passed_through


def assign_widths(outputs: list[Layer]) -> tuple[list[Layer], set[Layer]]:
    """A copy of the graph in which bytes are widened where needed, and its layers of bytes."""
    twins = copied(outputs)
    layers = list(twins.values())

    narrow = {layer.input for layer in layers if layer.op == Op.CONV}
    pools = [layer for layer in layers if layer.op == Op.MAX_POOL]
    for pool in [*reversed(pools), *pools]:  # a pool stores what it reads
        if narrow & {pool, pool.input}:
            narrow |= {pool, pool.input}

    def widened(layer: Layer) -> Layer:
        if layer not in narrow:
            return layer
        return replace(passed_through(layer, layer.name), statistics=layer.statistics)

    for layer in layers:
        if layer.op == Op.DEPTHWISE:
            layer.terms[0].input = widened(layer.input)
    return [widened(twins[output]) for output in outputs], narrow
