"""Turns calibrated layers into the integers of csrc/kernels/kernels.h.

Every channel has its own scale, which the next layer's weights absorb. A layer first forms a
16-bit sum in steps of `unit`; a map of bytes is that sum times a multiplier.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from edgesight.compiler.description import Normalization
from edgesight.compiler.graph import Activation, Layer, Op, Reals, Type
from edgesight.compiler.program import Encoding
from edgesight.compiler.rounding import choose_run, round_weights
from edgesight.core.errors import ModelError

_ONE = 32768
_LARGEST = 32700  # leaves room for rounding
_SHORT_HEADROOM = 1.5


def encode_integers(
    layers: list[Layer], narrow: set[Layer], normalization: Normalization
) -> dict[Layer, Encoding]:
    encodings: dict[Layer, Encoding] = {}
    for layer in layers:
        if layer.op == Op.IMAGE:
            scale, zero = 1 / np.array(normalization.std), np.floor(np.add(normalization.mean, 0.5))
            encodings[layer] = Encoding(Type.BYTE, scale, zero)
        elif layer.op == Op.MAX_POOL:
            encodings[layer] = replace(encodings[layer.input], weights=[], constants={})
        else:
            target = _Target(layer, layer in narrow)
            if layer.op == Op.CONV:
                encodings[layer] = _encode_dense(
                    layer, target, encodings[layer.input], normalization
                )
            else:
                encodings[layer] = _encode_per_channel(layer, target, encodings)
    return encodings


def statistics_of(layer: Layer) -> Reals:
    assert layer.statistics is not None
    return layer.statistics


class _Target:
    """How a layer's result is stored, once the unit of its sum is known."""

    def __init__(self, layer: Layer, narrow: bool) -> None:
        if layer.activation == Activation.LEAKY and np.abs(layer.knee).max() >= 1:
            raise ModelError(f"int8 needs PReLU slopes between -1 and 1, unlike {layer.name!r}")
        self._layer, self._narrow = layer, narrow
        low, high, _ = statistics_of(layer)
        self._low, high = np.minimum(low, 0), np.maximum(high, 0)
        # A channel that calibration hardly stirred may still wake on other images.
        span = high - self._low
        self._span = np.maximum(span, max(0.05 * np.median(span), 1e-6))
        reach = np.maximum(self._span + self._low, -self._low)
        if layer.activation == Activation.LEAKY:
            reach = np.maximum(reach, -self._low / np.maximum(np.abs(layer.knee), 0.01))
        self.least_unit = np.maximum(reach, self._span * narrow) * _SHORT_HEADROOM / _LARGEST
        self.lift_room = (self._span / 255 - self._low) * narrow

    def encoding(self, unit: Reals) -> tuple[Encoding, Reals]:
        """Also returns what must be added to the sum, in its units."""
        layer, zeros = self._layer, np.zeros(self._layer.channels)
        encoding = Encoding(Type.SHORT, unit, zeros, layer.activation)
        if layer.activation == Activation.LEAKY:
            encoding.constants["knee"] = np.rint(layer.knee * (_ONE - 1))
        elif layer.activation == Activation.CLAMP:
            encoding.constants["knee"] = np.rint(np.minimum(layer.knee / unit, _ONE - 1))
        if not self._narrow:
            return encoding, zeros

        multiplier = np.clip(np.floor(_ONE * unit * 255 / self._span), 1, _ONE - 1)
        encoding.type, encoding.scale = Type.BYTE, unit * _ONE / multiplier
        encoding.zero = np.minimum(np.rint(-self._low / encoding.scale), 255)
        encoding.constants["multiplier"] = multiplier
        lift = encoding.zero * _ONE / multiplier
        if layer.activation == Activation.LEAKY:
            encoding.constants["lift"] = np.rint(lift)
            return encoding, zeros
        if layer.activation == Activation.CLAMP and np.isinf(layer.knee).all():
            encoding.activation = Activation.NONE  # saturating to a byte does it
            del encoding.constants["knee"]
        return encoding, lift


def encode_wide_dense(layer: Layer, source: Encoding, image: Normalization) -> Encoding:
    """A convolution from bytes to 16 bits."""
    return _encode_dense(layer, _Target(layer, False), source, image)


def _encode_dense(
    layer: Layer, target: _Target, source: Encoding, image: Normalization
) -> Encoding:
    weights = layer.terms[0].weights * source.scale
    reads_image = layer.input.op == Op.IMAGE
    joined = reads_image and layer.windows[1].dilation == 1
    tap_values = weights.shape[3] * (weights.shape[2] if joined else 1)
    run = choose_run(tap_values, weights[0].size)
    least_step = np.maximum(np.abs(layer.bias) / 2**28, target.least_unit / 2**12)
    whole, step = round_weights(weights, tap_values, run, least_step)
    shift = np.maximum(np.ceil(np.log2(target.least_unit / step)), 0)
    encoding, lift = target.encoding(step * 2**shift)

    # On a typical input, the bias makes up for what rounding did to the weights.
    zero: Any = image.mean if reads_image else source.zero
    typical = statistics_of(layer.input)[2] / source.scale
    bias = layer.bias + weights.sum((1, 2)) @ typical
    start = bias / step - whole.sum((1, 2)) @ (typical + zero) + lift * 2**shift
    encoding.constants |= {"wide_bias": np.rint(start + (2**shift - 1) / 2), "shift": shift}
    encoding.weights, encoding.run = [whole], run
    return encoding


def _encode_per_channel(
    layer: Layer, target: _Target, encodings: dict[Layer, Encoding]
) -> Encoding:
    """These sums wrap, so their unit is chosen to hold the worst that any input can do."""
    bias = layer.bias.copy()
    lowest, highest, least_unit = np.zeros((3, layer.channels))
    gains = []
    for part, span in zip(layer.parts, layer.spans(), strict=True):
        for term in part:
            source = encodings[term.input]
            bytes_in = source.type == Type.BYTE
            gain = term.weights * (source.scale / (128 if bytes_in else 1) * _ONE)[:, None]
            bias[span] -= term.weights.sum(1) * source.zero * source.scale
            never_negative = bytes_in or source.activation == Activation.CLAMP
            lowest[span] += (np.minimum(gain, 0) if never_negative else -np.abs(gain)).sum(1)
            highest[span] += (np.maximum(gain, 0) if never_negative else np.abs(gain)).sum(1)
            least_unit[span] = np.maximum(least_unit[span], np.abs(gain).max(1) / _LARGEST)
            gains.append((gain, span))
    largest = _LARGEST - max(gain.shape[1] for gain, _ in gains)
    reach = np.maximum(bias + highest, -bias - lowest) + target.lift_room
    unit = np.maximum.reduce([least_unit, reach / largest, target.least_unit])
    encoding, lift = target.encoding(unit)
    encoding.constants["bias"] = np.rint(bias / unit + lift)
    encoding.weights = [np.rint(gain / unit[span, None]) for gain, span in gains]
    return encoding
