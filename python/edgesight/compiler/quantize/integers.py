"""Encodes the layers that work wholly in integers.

Every channel has its own scale, which the next layer's weights absorb. A layer first forms a
16-bit sum in steps of `unit`; a map of bytes is that sum times a multiplier.
"""

import numpy as np

from edgesight.compiler.ir.graph import Encoding, Layer, Reals
from edgesight.compiler.ir.operators import Activation, Op, Type
from edgesight.compiler.quantize.rounding import ONE, choose_run, round_dense
from edgesight.core.errors import ModelError

_LARGEST = 32700  # leaves room for rounding
_SHORT_HEADROOM = 1.5


class _Target:
    """How a layer's result is stored, once the unit of its sum is known."""

    def __init__(self, layer: Layer) -> None:
        if layer.activation == Activation.LEAKY and np.abs(layer.alpha).max() >= 1:
            raise ModelError(f"int8 needs PReLU slopes between -1 and 1, unlike {layer.names[0]!r}")
        narrow = layer.type == Type.BYTE
        self._layer = layer
        low, high, _ = layer.statistics
        self._low, high = np.minimum(low, 0), np.maximum(high, 0)
        # A channel that calibration hardly stirred may still wake on other images.
        span = high - self._low
        self._span = np.maximum(span, max(0.05 * np.median(span), 1e-6))
        reach = np.maximum(self._span + self._low, -self._low)
        if layer.activation == Activation.LEAKY:
            reach = np.maximum(reach, -self._low / np.maximum(np.abs(layer.alpha), 0.01))
        self.least_unit = np.maximum(reach, self._span * narrow) * _SHORT_HEADROOM / _LARGEST
        self.offset_room = (self._span / 255 - self._low) * narrow

    def encoding(self, unit: Reals) -> tuple[Encoding, Reals]:
        """Also returns what must be added to the sum, in its units."""
        layer, zeros = self._layer, np.zeros(self._layer.channels)
        encoding = Encoding(unit, zeros, layer.activation, weight_type="i2")
        if layer.activation == Activation.LEAKY:
            encoding.constants["alpha"] = np.rint(layer.alpha * (ONE - 1))
        elif layer.activation == Activation.CLAMP:
            encoding.constants["alpha"] = np.rint(np.minimum(layer.alpha / unit, ONE - 1))
        if layer.type != Type.BYTE:
            return encoding, zeros

        multiplier = np.clip(np.floor(ONE * unit * 255 / self._span), 1, ONE - 1)
        encoding.scale = unit * ONE / multiplier
        encoding.zero = np.minimum(np.rint(-self._low / encoding.scale), 255)
        encoding.constants["multiplier"] = multiplier
        offset = encoding.zero * ONE / multiplier
        if layer.activation == Activation.LEAKY:
            encoding.constants["zero_offset"] = np.rint(offset)
            return encoding, zeros
        if layer.activation == Activation.CLAMP and np.isinf(layer.alpha).all():
            encoding.activation = Activation.NONE  # saturating to a byte does it
            del encoding.constants["alpha"]
        return encoding, offset


def encode_dense(layer: Layer) -> Encoding:
    target, (_, height, width, inputs) = _Target(layer), layer.terms[0].weights.shape
    joined = layer.input.op == Op.IMAGE and layer.windows[1].dilation == 1
    tap_values = inputs * (width if joined else 1)
    run = choose_run(tap_values, height * width * inputs)
    whole, step, start, bias = round_dense(layer, tap_values, run, target.least_unit / 2**12)
    shift = np.maximum(np.ceil(np.log2(target.least_unit / step)), 0)
    encoding, offset = target.encoding(step * 2**shift)
    start = start + bias / step + offset * 2**shift
    encoding.constants |= {"wide_bias": np.rint(start + (2**shift - 1) / 2), "shift": shift}
    encoding.weights, encoding.weight_type, encoding.run = [whole], "i1", run
    return encoding


def encode_per_channel(layer: Layer) -> Encoding:
    """These sums wrap, so their unit is chosen to hold the worst that any input can do."""
    target, bias = _Target(layer), layer.bias.copy()
    lowest, highest, least_unit = np.zeros((3, layer.channels))
    gains = []
    for part, span in zip(layer.parts, layer.part_channels(), strict=True):
        for term in part:
            source, bytes_in = term.input.encoding, term.input.type == Type.BYTE
            gain = term.weights * (source.scale / (128 if bytes_in else 1) * ONE)[:, None]
            bias[span] -= term.weights.sum(1) * source.zero * source.scale
            never_negative = bytes_in or source.activation == Activation.CLAMP
            lowest[span] += (np.minimum(gain, 0) if never_negative else -np.abs(gain)).sum(1)
            highest[span] += (np.maximum(gain, 0) if never_negative else np.abs(gain)).sum(1)
            least_unit[span] = np.maximum(least_unit[span], np.abs(gain).max(1) / _LARGEST)
            gains.append((gain, span))
    largest = _LARGEST - max(gain.shape[1] for gain, _ in gains)
    reach = np.maximum(bias + highest, -bias - lowest) + target.offset_room
    unit = np.maximum.reduce([least_unit, reach / largest, target.least_unit])
    encoding, offset = target.encoding(unit)
    encoding.constants["bias"] = np.rint(bias / unit + offset)
    encoding.weights = [np.rint(gain / unit[span, None]) for gain, span in gains]
    return encoding
