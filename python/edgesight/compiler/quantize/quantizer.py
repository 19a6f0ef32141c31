"""Encodes each layer for the types of its map and of its input. In fp32, those are floats."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgesight.compiler.ir.graph import Encoding, Layer, Normalization
from edgesight.compiler.ir.operators import Op, Type
from edgesight.compiler.quantize.integers import encode_dense, encode_per_channel
from edgesight.compiler.quantize.linear import encode_linear, encode_norm

_WITH_INTEGERS: dict[Op, Callable[[Layer], Encoding]] = {
    Op.CONV: encode_dense,
    Op.DEPTHWISE: encode_per_channel,
    Op.MAX_POOL: lambda pool: replace(pool.input.encoding, weights=[], constants={}),
    Op.MIX: encode_per_channel,
    Op.LINEAR: encode_linear,
    Op.NORM: encode_norm,
}


def encode(layers: list[Layer], image: Normalization) -> None:
    layers[0].encoding = Encoding(1 / np.array(image.std), np.array(image.mean))
    for layer in layers[1:]:
        floats = layer.type == layer.input.type == Type.FLOAT
        layer.encoding = _encode_floats(layer) if floats else _WITH_INTEGERS[layer.op](layer)


def _encode_floats(layer: Layer) -> Encoding:
    # Denormal weights change nothing, and are very slow on some CPUs.
    weights = [term.weights * (np.abs(term.weights) > 1e-30) for term in layer.terms]
    constants = {"bias": layer.bias, "alpha": np.minimum(layer.alpha, 3e38)}
    ones = np.ones(layer.channels)
    return Encoding(ones, 0 * ones, layer.activation, weights, constants)
