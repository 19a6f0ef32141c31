"""Folds arithmetic on channels into the layer before it, or else into a MIX."""

from typing import Any

import numpy as np

from edgesight.compiler.ir.graph import Layer, Normalization, Reals, Term, passed_through, reading
from edgesight.compiler.ir.operators import Activation, Op
from edgesight.compiler.onnx.views import require
from edgesight.core.errors import ModelError
from edgesight.core.manifest import Input


class Builder:
    """What is known of a graph so far. Operands are as View.aligned gives them.

    The image arrives as blue, green and red. `gain` and `offset` are what the graph itself does
    to it before its first convolution, in the network's channel order.
    """

    def __init__(self, opset: int, red_first: bool, fixed_size: bool) -> None:
        self.opset, self.red_first, self.fixed_size = opset, red_first, fixed_size
        self.gain, self.offset = np.ones(3), np.zeros(3)
        self.layers: list[Layer] = []
        self.shared: set[Layer] = set()  # those with several readers
        self.output_sizes: list[tuple[int, ...]] = []  # of the node being translated

    def normalization(self, stated: Input) -> Normalization:
        """The manifest's, and then the graph's own."""
        order = -1 if self.red_first else 1
        std = np.divide(stated.bgr(stated.std), self.gain[::order])
        mean = np.subtract(stated.bgr(stated.mean), self.offset[::order] * std)
        if not (std > 0).all() or mean.min() < 0 or mean.max() > 255:
            raise ModelError("the native engine cannot fold the scaling of its input")
        return Normalization(mean.tolist(), std.tolist())

    def affine(self, x: Layer, gain: Any, offset: Any) -> Layer:
        gain, offset = _per_channel(gain, x), _per_channel(offset, x)
        if x.op == Op.IMAGE and x not in self.shared:
            self.gain, self.offset = self.gain * gain, self.offset * gain + offset
            return x
        layer = self._opened(x)
        layer.bias = layer.bias * gain + offset
        for part, channels in zip(layer.parts, layer.part_channels(), strict=True):
            for term in part:
                term.weights = (term.weights.T * gain[channels]).T
        return layer

    def activated(self, x: Layer, activation: Activation, alpha: Any = 0) -> Layer:
        layer = self._opened(x)
        layer.activation, layer.alpha = activation, _per_channel(alpha, x)
        return layer

    def add(self, a: Any, b: Any) -> Layer:
        a, b = (a, b) if isinstance(a, Layer) else (b, a)
        if isinstance(b, Layer):
            mixes = [self._opened(x, Op.MIX) for x in (a, b)]
            mixes = [x if len(x.terms) == 1 else passed_through(x) for x in mixes]
            return _joined(mixes, [mixes[0].terms + mixes[1].terms], mixes[0].bias + mixes[1].bias)
        if b.ndim == 2 and self.fixed_size:
            return reading(Op.OFFSET, a, b, pixels=len(b))
        return self.affine(a, 1, b)

    def multiply(self, a: Any, b: Any) -> Layer:
        x, gain = (a, b) if isinstance(a, Layer) else (b, a)
        require(not isinstance(gain, Layer), " of two maps")
        return self.affine(x, gain, 0)

    def negated(self, x: Any) -> Any:
        return self.affine(x, -1, 0) if isinstance(x, Layer) else -x

    def concatenated(self, layers: list[Layer]) -> Layer:
        mixes = [self._opened(x, Op.MIX) for x in layers]
        parts = [part for mix in mixes for part in mix.parts]
        return _joined(mixes, parts, np.concatenate([mix.bias for mix in mixes]))

    def _opened(self, layer: Layer, *kinds: Op) -> Layer:
        """A layer into which more can be folded without any other reader noticing."""
        foldable = layer.op in (kinds or (Op.CONV, Op.DEPTHWISE, Op.MIX))
        alone = layer not in self.shared and layer.activation == Activation.NONE
        return layer if foldable and alone else passed_through(layer)


def _joined(mixes: list[Layer], parts: list[list[Term]], bias: Reals) -> Layer:
    first = mixes[0]
    require(all(mix.sizes == first.sizes for mix in mixes), " on maps of different sizes")
    plain = [term.input for part in parts for term in part if not term.upsampled]
    like, options = (plain[0], {"factor": 1}) if plain else (first.like, first.options)
    return Layer(Op.MIX, first.sizes, bias, parts, dict(options), like=like)


def _per_channel(constant: Any, x: Layer) -> Reals:
    require(np.ndim(constant) < 2, " with a constant that varies across the map")
    return np.broadcast_to(constant, x.channels).astype(np.float64)
