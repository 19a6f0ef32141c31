"""The int8 form of an ear model: dense layers multiply bytes, and all else stays in floats.

Their sums feed layer norms and long chains of residuals, which 16 bits would serve poorly, and the
rest is a small part of the work. A layer norm or a GELU writes the next dense layer's bytes itself.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from edgesight.compiler.description import Normalization
from edgesight.compiler.graph import (
    Activation,
    Layer,
    NormMode,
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
from edgesight.core.errors import ModelError

_ONE = 32768
_FINEST_FRACTION = 10
_FEW_PIXELS = 16
_HEADROOM = 1.25
_LEAST_GELU = -0.172


def _is_small(layer: Layer) -> bool:
    """Few pixels take little time, average out little noise, and hide rare peaks from calibration.

    So there each pixel is scaled by its own peak, and weights are as fine as they can be.
    """
    return layer.op == Op.LINEAR and math.prod(layer.size) <= _FEW_PIXELS


def _takes_bytes(layer: Layer) -> bool:
    """Errors in the layers on a single pixel would go straight into the embedding."""
    return layer.op == Op.CONV or (layer.op == Op.LINEAR and layer.size != (1, 1))


def _converted(layer: Layer, mode: NormMode = NormMode.PLAIN) -> Layer:
    """A NORM that changes nothing but the type."""
    parts = [[Term(layer, np.ones(layer.channels))]]
    converted = Layer(Op.NORM, layer.name, layer.size, np.zeros(layer.channels), parts)
    return replace(converted, statistics=layer.statistics, options={"mode": mode})


def _can_write_bytes(layer: Layer) -> bool:
    if layer.op == Op.NORM:
        return layer.options["mode"] == NormMode.STANDARDIZE
    return layer.activation == Activation.GELU and not _is_small(layer)


def assign_types(output: Layer) -> tuple[Layer, set[Layer]]:
    """A copy of the graph with conversions where they are needed, and its layers of bytes."""
    output = copied([output])[output]
    layers = in_order([output])
    readers, narrow = readers_of(layers), {layers[0]}
    for layer in layers[1:]:
        if layer.op == Op.CONV:  # it makes 16-bit values, so its readers get a conversion instead
            vars(layer).update(vars(_converted(replace(layer))))
        dense = [x for x in readers[layer] if _takes_bytes(x) and x.input is layer]
        small = all(map(_is_small, dense))
        reads = sum(term.input is layer for x in readers[layer] for term in x.terms)
        if _can_write_bytes(layer) and reads == len(dense) and not small:
            narrow.add(layer)
        elif dense:
            narrow.add(as_bytes := _converted(layer, NormMode.PEAK if small else NormMode.PLAIN))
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
        if layer.op == Op.LINEAR and source.type == Type.BYTE:
            _encode_linear(layer, encoding, source)
        elif layer.op == Op.NORM:
            encoding.weights = [layer.terms[0].weights * source.scale / encoding.scale]
            encoding.constants["bias"] = layer.bias / encoding.scale + encoding.zero
    return encodings


def _byte_steps(layer: Layer) -> tuple[Reals, Reals]:
    """Each channel's scale and zero."""
    if layer.options.get("mode") == NormMode.PEAK:
        return np.full(layer.channels, 1 / 127), np.full(layer.channels, 128.0)
    low, high, mean = statistics_of(layer)
    high = np.maximum(mean + _HEADROOM * (high - mean), 0)
    if layer.activation == Activation.GELU:
        low = np.full_like(low, _LEAST_GELU)
    else:
        low = np.minimum(mean + _HEADROOM * (low - mean), 0)
    # A finer step for a quiet channel would only shrink its weights, and it may yet wake.
    span = np.maximum(high - low, max(np.median(high - low), 1e-6))
    if layer.activation != Activation.GELU:
        low -= (span - (high - low)) / 2
    return span / 255, np.rint(-low / span * 255)


def _choose_run(layer: Layer) -> int:
    """Longer runs are faster and coarser. Large maps take the time, and can bear the noise."""
    return 1 if _is_small(layer) else 4 if math.prod(layer.size) <= 4 * _FEW_PIXELS else 8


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
    low, encoding.scale = encoding.zero * encoding.scale, _ONE * unit / multiplier
    encoding.zero = np.rint(low / encoding.scale)
    encoding.constants = {
        "start": np.rint(start + bias / step + (2**shift - 1) / 2),
        "shift": shift,
        "gain": np.minimum(np.rint(_ONE * step * 2**shift / unit), _ONE - 1),
        "multiplier": multiplier,
        "zero": encoding.zero,
    }
