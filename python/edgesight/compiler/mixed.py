"""The int8 form of an ear model: dense layers multiply bytes, and all else stays in floats.

Their sums feed layer norms and long chains of residuals, which 16 bits would serve poorly, and the
rest is a small part of the work. A layer norm or a GELU writes the next dense layer's bytes itself.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edgesight.compiler.bundle import Normalization
from edgesight.compiler.graph import (
    Activation,
    Layer,
    Op,
    Reals,
    Term,
    Type,
    copied,
    in_order,
    readers_of,
)
from edgesight.compiler.program import Encoding, encode_floats
from edgesight.compiler.quantize import encode_integers, encode_wide_dense, statistics_of
from edgesight.compiler.rounding import round_matrix
from edgesight.errors import ModelError

_DENSE = (Op.CONV, Op.LINEAR)
_ONE = 32768
_FINEST_FRACTION = 10


def _converted(layer: Layer) -> Layer:
    """A NORM that changes nothing but the type."""
    term = Term(layer, np.ones(layer.channels))
    zeros = np.zeros(layer.channels)
    return Layer(Op.NORM, layer.name, layer.size, zeros, [[term]], statistics=layer.statistics)


def assign_types(output: Layer) -> tuple[Layer, set[Layer]]:
    """A copy of the graph with conversions where they are needed, and its layers of bytes."""
    output = copied([output])[output]
    layers = in_order([output])
    readers, narrow = readers_of(layers), {layers[0]}
    for layer in layers[1:]:
        dense = [x for x in readers[layer] if x.op in _DENSE and x.input is layer]
        if layer.op == Op.CONV:  # it makes 16-bit values
            convolution = replace(layer)
            vars(layer).update(vars(_converted(convolution)))
        writes_bytes = "epsilon" in layer.options or layer.activation == Activation.GELU
        reads = sum(term.input is layer for x in readers[layer] for term in x.terms)
        if writes_bytes and 0 < reads == len(dense):
            narrow.add(layer)
        elif dense:
            narrow.add(as_bytes := _converted(layer))
            for reader in dense:
                reader.terms[0].input = as_bytes
    return output, narrow


def encode_mixed(
    layers: list[Layer], narrow: set[Layer], normalization: Normalization
) -> dict[Layer, Encoding]:
    encodings = encode_floats(layers) | encode_integers(layers[:1], narrow, normalization)
    for layer in layers[1:]:
        source, encoding = encodings[layer.input], encodings[layer]
        if layer.op == Op.CONV:
            encodings[layer] = encode_wide_dense(layer, source, normalization)
            continue
        if layer in narrow:
            encoding.type = Type.BYTE
            encoding.scale, encoding.zero = _byte_steps(layer)
        if layer.op == Op.LINEAR:
            _encode_linear(layer, encoding, source)
        elif layer.op == Op.NORM:
            encoding.weights = [layer.terms[0].weights * source.scale / encoding.scale]
            encoding.constants["bias"] = layer.bias / encoding.scale + encoding.zero
    return encodings


def _byte_steps(layer: Layer) -> tuple[Reals, Reals]:
    """Each channel's scale and zero."""
    low, high, _ = statistics_of(layer)
    low, high = np.minimum(low, 0), np.maximum(high, 0)
    # A channel that calibration hardly stirred may still wake on other images.
    span = np.maximum(high - low, max(0.25 * np.median(high - low), 1e-6))
    scale = span / 255
    return scale, np.rint(-low / scale)


def _choose_run(layer: Layer) -> int:
    """A single pixel takes no time, so it gets the finest weights."""
    return 1 if layer.size == (1, 1) else 8


def _encode_linear(layer: Layer, encoding: Encoding, source: Encoding) -> None:
    weights = layer.terms[0].weights * source.scale
    encoding.run = _choose_run(layer)
    least_step = np.maximum(np.abs(layer.bias) / 2**28, 1e-12)
    whole, step = round_matrix(weights, encoding.run, least_step)
    encoding.weights = [whole]

    # On a typical input, the bias makes up for what rounding did to the weights.
    typical = statistics_of(layer.input)[2] / source.scale
    bias = layer.bias + (weights - whole * step[:, None]) @ typical
    start = -whole @ source.zero
    if encoding.type == Type.FLOAT:
        encoding.constants = {"start": start, "scale": step, "bias": bias}
        return

    # The gain is at least a half, so GELU's input saturates no lower than 2^14 units.
    coarsest = max(1.25 * statistics_of(layer)[1].max() / 2**14, step.max())
    encoding.fraction_bits = int(np.clip(np.floor(-np.log2(coarsest)), 0, _FINEST_FRACTION))
    unit = 2.0**-encoding.fraction_bits
    if coarsest > 1:
        raise ModelError(f"the values of {layer.name!r} are too large for int8")
    shift = np.minimum(np.floor(np.log2(unit / step)), 29)
    multiplier = np.clip(np.floor(_ONE * unit / encoding.scale), 1, _ONE - 512)
    encoding.scale = _ONE * unit / multiplier
    encoding.zero = np.rint(-statistics_of(layer)[0] / encoding.scale).clip(0, 255)
    encoding.constants = {
        "start": np.rint(start + bias / step + (2**shift - 1) / 2),
        "shift": shift,
        "gain": np.minimum(np.rint(_ONE * step * 2**shift / unit), _ONE - 1),
        "multiplier": multiplier,
        "zero": encoding.zero,
    }
