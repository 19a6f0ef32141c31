"""Encodes the layers between floats and integers. Norms and GELUs write the next layer's bytes."""

import math

import numpy as np

from edgesight.compiler.ir.graph import Encoding, Layer, Reals
from edgesight.compiler.ir.operators import Activation, NormMode, Type
from edgesight.compiler.quantize.policy import FEW_PIXELS, is_small
from edgesight.compiler.quantize.rounding import ONE, round_dense
from edgesight.core.errors import ModelError

_FINEST_FRACTION = 10
_HEADROOM = 1.25
_LEAST_GELU = -0.172


def encode_norm(layer: Layer) -> Encoding:
    scale, zero = _steps(layer)
    gains = layer.terms[0].weights * layer.input.encoding.scale / scale
    return Encoding(scale, zero, weights=[gains], constants={"bias": layer.bias / scale + zero})


def _steps(layer: Layer) -> tuple[Reals, Reals]:
    """Each channel's scale and zero."""
    if layer.type == Type.FLOAT:
        return np.ones(layer.channels), np.zeros(layer.channels)
    if layer.options.get("mode") == NormMode.PEAK:
        return np.full(layer.channels, 1 / 127), np.full(layer.channels, 128.0)
    low, high, mean = layer.statistics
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


def encode_linear(layer: Layer) -> Encoding:
    # Longer runs are faster and coarser. Large maps take the time, and can bear the noise.
    run = 1 if is_small(layer) else 4 if math.prod(layer.size) <= 4 * FEW_PIXELS else 8
    whole, step, start, bias = round_dense(layer, layer.input.channels, run, 1e-12)
    encoding = Encoding(*_steps(layer), layer.activation, [whole], weight_type="i1", run=run)
    if layer.type == Type.FLOAT:
        encoding.constants = {"start": start, "scale": step, "bias": bias}
        return encoding

    # The gain is at least a half, so GELU's input saturates no lower than 2^14 units.
    coarsest = max(1.25 * layer.statistics[1].max() / 2**14, step.max())
    encoding.fraction_bits = int(np.clip(np.floor(-np.log2(coarsest)), 0, _FINEST_FRACTION))
    unit = 2.0**-encoding.fraction_bits
    if coarsest > 1:
        raise ModelError(f"the values of {layer.names[0]!r} are too large for int8")
    shift = np.minimum(np.floor(np.log2(unit / step)), 29)
    multiplier = np.clip(np.floor(ONE * unit / encoding.scale), 1, ONE - 512)
    low, encoding.scale = encoding.zero * encoding.scale, ONE * unit / multiplier
    encoding.zero = np.rint(low / encoding.scale)
    encoding.constants = {
        "start": np.rint(start + bias / step + (2**shift - 1) / 2),
        "shift": shift,
        "gain": np.minimum(np.rint(ONE * step * 2**shift / unit), ONE - 1),
        "multiplier": multiplier,
        "zero": encoding.zero,
    }
    return encoding
