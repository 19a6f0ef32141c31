"""Chooses the type of each map in int8, and converts it for the readers that need another.

Dense layers multiply bytes, so the maps that they read are bytes wherever their makers can write
those. Other maps are floats where passes/lowering.py says so, and otherwise 16-bit.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from edgesight.compiler.ir.graph import Layer, in_order, passed_through, reading
from edgesight.compiler.ir.operators import Activation, NormMode, Op, Trait, Type

FEW_PIXELS = 16


def is_small(layer: Layer) -> bool:
    """Few pixels take little time, average out little noise, and hide rare peaks from calibration.

    So there each pixel is scaled by its own peak, and weights are as fine as they can be.
    """
    return layer.op == Op.LINEAR and math.prod(layer.size) <= FEW_PIXELS


def _wanted(reader: Layer, index: int) -> Type | None:
    """What a layer needs of one of its terms. None is any integer."""
    exact = reader.keeps_floats and reader.size == (1, 1)
    if reader.has(Trait.DENSE) and index == 0 and not exact:
        return Type.BYTE
    if reader.keeps_floats:
        return Type.FLOAT
    return None if reader.op in (Op.MIX, Op.MAX_POOL) else Type.SHORT


def _can_write_bytes(layer: Layer) -> bool:
    return layer.op == Op.NORM or (layer.activation == Activation.GELU and not is_small(layer))


def assign_types(outputs: list[Layer]) -> list[Layer]:
    """Changes the graph in place, and returns its new outputs."""
    layers = in_order(outputs)
    reads = [(x, term, _wanted(x, i)) for x in layers for i, term in enumerate(x.terms)]
    dense = {term.input for _, term, kind in reads if kind == Type.BYTE}
    large = {term.input for x, term, kind in reads if kind == Type.BYTE and not is_small(x)}
    exact = {term.input for _, term, kind in reads if kind != Type.BYTE} | set(outputs)
    pools = [x for x in layers if x.op == Op.MAX_POOL and not x.keeps_floats]
    for pool in [*reversed(pools), *pools]:  # a pool stores what it reads
        if dense & {pool, pool.input}:
            dense |= {pool, pool.input}
    for layer in layers:
        if not layer.keeps_floats:
            layer.type = Type.BYTE if layer in dense else Type.SHORT
        elif layer in large and layer not in exact and _can_write_bytes(layer):
            layer.type = Type.BYTE

    @cache
    def rescaled(layer: Layer, kind: Type) -> Layer:
        mode = NormMode.PEAK if kind == Type.BYTE and layer not in large else NormMode.PLAIN
        norm = reading(Op.NORM, _widened(layer), np.ones(layer.channels), mode=mode, epsilon=0.0)
        return _standing_for(layer, norm, kind)

    for _, term, kind in reads:
        if kind is not None and kind != term.input.type:
            term.input = _widened(term.input) if kind == Type.SHORT else rescaled(term.input, kind)
    return list(map(_widened, outputs))


def _widened(layer: Layer) -> Layer:
    """Each reader gets its own, which can then be streamed into it."""
    if layer.type != Type.BYTE:
        return layer
    return _standing_for(layer, passed_through(layer), Type.SHORT)


def _standing_for(layer: Layer, conversion: Layer, kind: Type) -> Layer:
    return replace(conversion, names=layer.names, statistics=layer.statistics, type=kind)
