"""Writes a scheduled network, in one precision, as csrc/engine/format/layer_reader.cpp reads it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgesight.compiler import wire
from edgesight.compiler.graph import Activation, Layer, Op, Type
from edgesight.compiler.schedule import Schedule

_FLOAT_FIELDS = {"bias": "f4", "knee": "f4"}
_INTEGER_FIELDS = {"wide_bias": "i4", "shift": "i4"}
_INTEGER_FIELDS |= dict.fromkeys(("bias", "knee", "lift", "multiplier"), "i2")
_LINEAR_FIELDS = {"start": "i4", "shift": "i4", "scale": "f4", "bias": "f4"}
_LINEAR_FIELDS |= dict.fromkeys(("gain", "multiplier", "zero"), "i2")


@dataclass
class Encoding:
    """A layer's numbers as the kernels use them. Real value = (stored value - zero) x scale."""

    type: Type
    scale: Any
    zero: Any
    activation: Activation = Activation.NONE
    weights: list[Any] = field(default_factory=list)  # for each term
    constants: dict[str, Any] = field(default_factory=dict)
    run: int = 4
    fraction_bits: int = 0


def encode_floats(layers: list[Layer]) -> dict[Layer, Encoding]:
    return {
        layer: Encoding(
            Type.FLOAT,
            np.ones(layer.channels),
            np.zeros(layer.channels),
            layer.activation,
            # Denormal weights change nothing, and are very slow on some CPUs.
            [term.weights * (np.abs(term.weights) > 1e-30) for term in layer.terms],
            {"bias": layer.bias, "knee": np.minimum(layer.knee, 3e38)},
        )
        for layer in layers
    }


def write_program(plan: Schedule, encodings: dict[Layer, Encoding]) -> bytes:
    index = {layer: i for i, layer in enumerate(plan.layers)}
    chunks = [wire.integers(len(plan.layers))]
    for layer in plan.layers:
        encoding = encodings[layer]
        flags = (layer in plan.streamed, layer in plan.deferred)
        chunks.append(wire.integers(layer.op, encoding.type, encoding.activation, *flags))
        if layer.op.makes_spans:
            chunks += _write_span_layer(layer, encoding, encodings[layer.input].type, index)
        elif layer.op != Op.IMAGE:
            chunks += _write_parts(layer, encoding, index)
        if encoding.type == Type.BYTE:
            chunks.append(wire.array(encoding.zero, "u1"))
    chunks.append(wire.integers(len(plan.outputs)))
    for output in plan.outputs:
        chunks += [wire.integers(index[output]), wire.array(encodings[output].scale, "f4")]
    return b"".join(chunks)


def _write_span_layer(
    layer: Layer, encoding: Encoding, source: Type, index: dict[Layer, int]
) -> list[bytes]:
    chunks = [wire.integers(index[layer.input], layer.channels)]
    weights = wire.array(encoding.weights[0], "i1" if source == Type.BYTE else "f4")
    bias = wire.array(encoding.constants.get("bias", []), "f4")
    if layer.op == Op.LINEAR:
        addend = index[layer.terms[1].input] if layer.terms[1:] else -1
        chunks.append(wire.integers(addend, encoding.run, encoding.fraction_bits))
        chunks += [wire.array(encoding.constants.get(x, []), y) for x, y in _LINEAR_FIELDS.items()]
        chunks.append(weights)
    elif layer.op == Op.NORM:
        epsilon = wire.reals(layer.options.get("epsilon", 0))
        chunks += [wire.integers(int(layer.options["mode"])), epsilon, weights, bias]
    elif layer.op == Op.SLICE:
        chunks.append(wire.integers(int(layer.options["first_channel"])))
    elif layer.op == Op.CLIPPED_DEPTHWISE:
        chunks += [wire.integers(layer.windows[0].size), weights, bias]
    elif layer.op in (Op.ATTENTION, Op.OFFSET):
        chunks += [wire.integers(len(encoding.weights[0])), weights]
    return chunks


def _write_parts(layer: Layer, encoding: Encoding, index: dict[Layer, int]) -> list[bytes]:
    floats = encoding.type == Type.FLOAT
    weights = iter(encoding.weights)
    if layer.like:
        chunks = [wire.integers(index[layer.like], layer.factor, len(layer.parts))]
    else:
        chunks = [wire.integers(*layer.windows[0], *layer.windows[1])]
    if layer.op == Op.MAX_POOL:
        chunks.append(wire.integers(layer.rounds_up))
    for part, span in zip(layer.parts, layer.spans(), strict=True):
        chunks.append(wire.integers(span.stop - span.start))
        for name, element in (_FLOAT_FIELDS if floats else _INTEGER_FIELDS).items():
            chunks.append(wire.array(encoding.constants.get(name, [])[span], element))
        chunks.append(wire.integers(len(part)))
        for term in part:
            chunks.append(wire.integers(index[term.input], term.upsampled))
            if layer.op == Op.CONV:
                chunks.append(wire.integers(encoding.run))
            if layer.op != Op.MAX_POOL:
                element = "f4" if floats else "i1" if layer.op == Op.CONV else "i2"
                chunks.append(wire.array(next(weights), element))
    return chunks
