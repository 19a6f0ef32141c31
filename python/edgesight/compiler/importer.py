"""Translates ONNX operators into the engine's layers, folding what it can on the way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx

from edgesight.compiler import onnx_graph
from edgesight.compiler.graph import Activation, Layer, Op, Reals, Term, Window, passed_through
from edgesight.compiler.windows import UnsupportedError, output_size, read_windows
from edgesight.core.errors import ModelError


@contextmanager
def explaining(node: onnx.NodeProto) -> Iterator[None]:
    try:
        if node.domain not in ("", "ai.onnx"):
            raise UnsupportedError("")
        yield
    except UnsupportedError as detail:
        raise ModelError(
            f"the native engine lacks {onnx_graph.describe(node)}{detail}; "
            "backend onnxruntime may run it"
        ) from None


class Importer:
    """Builds a layer for each tensor of a body, at one input size.

    The image arrives as blue, green and red. `gain` and `offset` are what the graph itself does
    to it before its first convolution, in the network's channel order.
    """

    def __init__(self, body: onnx.ModelProto, size: tuple[int, int], red_first: bool) -> None:
        self.gain, self.offset = np.ones(3), np.zeros(3)
        self._red_first = red_first
        self._opset = onnx_graph.opset_of(body)
        self._values = onnx_graph.constants_of(body)
        image = body.graph.input[0].name
        self._values[image] = Layer(Op.IMAGE, image, size[::-1], np.zeros(3))
        outputs = [x.name for x in body.graph.output]
        readers = [node for node in body.graph.node if node.op_type != "Shape"]
        self._uses = Counter(outputs + [name for node in readers for name in node.input])
        self._shared: set[Layer] = {self._values[image]} if self._uses[image] > 1 else set()
        for node in body.graph.node:
            self._add(node)
        self.outputs: list[Any] = [self._values[name] for name in outputs]

    def _add(self, node: onnx.NodeProto) -> None:
        inputs = [self._values.get(name) for name in node.input]
        if node.op_type == "Shape" and isinstance(inputs[0], Layer):
            stand_in = onnx_graph.shaped((1, inputs[0].channels, *inputs[0].size))
            self._values |= onnx_graph.evaluate(node, {node.input[0]: stand_in}, self._opset)
            return
        if not any(isinstance(x, Layer) for x in inputs):
            self._values |= onnx_graph.evaluate(node, self._values, self._opset)
            return
        with explaining(node):
            if node.op_type not in OPERATORS:
                raise UnsupportedError("")
            layer = OPERATORS[node.op_type](self, onnx_graph.attributes_of(node), *inputs)
            self._keep(node, layer)
        self._values[node.output[0]] = layer

    def _keep(self, node: onnx.NodeProto, layer: Layer) -> None:
        if layer.op != Op.CONV and any(term.input.op == Op.IMAGE for term in layer.terms):
            raise UnsupportedError(" on the image itself")
        if layer not in self._shared:
            layer.name = node.output[0]
        if self._uses[node.output[0]] > 1:
            self._shared.add(layer)

    def _is_open(self, layer: Layer) -> bool:
        """Whether more arithmetic can be folded into it without anyone else noticing."""
        return layer not in self._shared and layer.activation == Activation.NONE

    def _opened(self, layer: Layer) -> Layer:
        foldable = self._is_open(layer) and layer.op in (Op.CONV, Op.DEPTHWISE, Op.MIX)
        return layer if foldable else passed_through(layer, "")

    def _as_mix(self, layer: Layer) -> Layer:
        return layer if layer.op == Op.MIX and self._is_open(layer) else passed_through(layer, "")

    def conv(self, options: dict[str, Any], x: Layer, weights: Any, bias: Any = None) -> Layer:
        if not isinstance(weights, np.ndarray) or weights.ndim != 4:
            raise UnsupportedError(" without constant, two-dimensional weights")
        windows = read_windows(options, weights.shape[2:])
        outputs, per_group = weights.shape[:2]
        groups = options.get("group", 1)
        if per_group * groups != x.channels:
            raise UnsupportedError(f" with weights that do not fit its {x.channels} channels")
        kernel = weights.astype(np.float64).transpose(0, 2, 3, 1)
        if groups == outputs == x.channels and x.op != Op.IMAGE:
            op, kernel = Op.DEPTHWISE, kernel.reshape(outputs, -1)
        else:
            group_of = np.arange(outputs) // (outputs // groups)
            belongs = group_of[:, None] == np.arange(x.channels) // per_group
            op, kernel = Op.CONV, np.tile(kernel, groups) * belongs[:, None, None]
            if x.op == Op.IMAGE and self._red_first:
                kernel = kernel[..., ::-1]
        offsets = np.zeros(outputs) if bias is None else bias.astype(np.float64)
        return Layer(op, "", output_size(x.size, windows), offsets, [[Term(x, kernel)]], windows)

    def max_pool(self, options: dict[str, Any], x: Layer) -> Layer:
        windows = read_windows(options, options["kernel_shape"])
        if any(window.dilation != 1 for window in windows):
            raise UnsupportedError(" with dilation")
        rounds_up = bool(options.get("ceil_mode"))
        parts = [[Term(x, np.zeros((x.channels, 0)))]]
        size = output_size(x.size, windows, rounds_up)
        return Layer(Op.MAX_POOL, "", size, np.zeros(x.channels), parts, windows, rounds_up)

    def average_pool(self, options: dict[str, Any], x: Layer) -> Layer:
        height, width = options["kernel_shape"]
        windows: tuple[Window, ...] = read_windows(options, (height, width))
        padded = any(window.before or window.after for window in windows)
        if options.get("ceil_mode") or (padded and not options.get("count_include_pad")):
            raise UnsupportedError(" with windows of varying size")
        weights = np.full((x.channels, 1, height, width), 1 / (height * width))
        return self.conv(options | {"group": x.channels}, x, weights)

    def affine(self, x: Layer, gain: Any, offset: Any) -> Layer:
        gain, offset = (np.broadcast_to(values, x.channels) for values in (gain, offset))
        if x.op == Op.IMAGE and x not in self._shared:
            self.gain, self.offset = self.gain * gain, self.offset * gain + offset
            return x
        layer = self._opened(x)
        layer.bias = layer.bias * gain + offset
        for part, span in zip(layer.parts, layer.spans(), strict=True):
            for term in part:
                term.weights = (term.weights.T * gain[span]).T
        return layer

    def batch_norm(self, options: dict[str, Any], x: Layer, *statistics: Any) -> Layer:
        scale, offset, mean, variance = (values.astype(np.float64) for values in statistics)
        gain = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
        return self.affine(x, gain, offset - mean * gain)

    def add(self, a: Any, b: Any) -> Layer:
        if not isinstance(a, Layer):
            a, b = b, a
        if not isinstance(b, Layer):
            return self.affine(a, 1.0, _per_channel(b, a))
        if a.channels != b.channels:
            raise UnsupportedError(" with broadcasting")
        mixes = [self._as_mix(x) for x in (a, b)]
        mixes = [x if len(x.terms) == 1 else passed_through(x, "") for x in mixes]
        return _joined(mixes, [mixes[0].terms + mixes[1].terms], mixes[0].bias + mixes[1].bias)

    def multiply(self, a: Any, b: Any) -> Layer:
        x, gain = (a, b) if isinstance(a, Layer) else (b, a)
        return self.affine(x, _per_channel(gain, x), 0.0)

    def negated(self, x: Any) -> Any:
        return self.affine(x, -1.0, 0.0) if isinstance(x, Layer) else -x

    def concat(self, options: dict[str, Any], *inputs: Any) -> Layer:
        if options["axis"] not in (1, -3) or not all(isinstance(x, Layer) for x in inputs):
            raise UnsupportedError(" other than of maps along their channels")
        mixes = [self._as_mix(x) for x in inputs]
        parts = [part for mix in mixes for part in mix.parts]
        return _joined(mixes, parts, np.concatenate([mix.bias for mix in mixes]))

    def activated(self, x: Layer, activation: Activation, knee: Any) -> Layer:
        layer = self._opened(x)
        layer.activation, layer.knee = activation, _per_channel(np.asarray(knee), x)
        return layer

    def clip(self, options: dict[str, Any], x: Layer, low: Any = None, high: Any = None) -> Layer:
        if options.get("min", low) != 0:
            raise UnsupportedError(" with a minimum other than 0")
        return self.activated(
            x, Activation.CLAMP, options.get("max", np.inf if high is None else high)
        )

    def resize(self, options: dict[str, Any], x: Layer, *targets: Any) -> Layer:
        given = [value for value in targets if value is not None and value.shape == (4,)]
        target = given[-1] if given else np.array(options.get("scales", [0.0] * 4))
        modern = self._opset >= 11
        coordinates = options.get("coordinate_transformation_mode", "half_pixel" if modern else "")
        rounding = options.get("nearest_mode", "round_prefer_floor")
        floors = not modern or (coordinates, rounding) == ("asymmetric", "floor")
        centred = "half_pixel" in coordinates and rounding.startswith("round")
        layer = passed_through(x, "")
        layer.terms[0].upsampled = True
        if target.dtype.kind == "f":
            layer.factor = int(target[2])
            layer.size = (x.size[0] * layer.factor, x.size[1] * layer.factor)
            usable = (floors or centred) and target.tolist() == [1, 1, *[layer.factor or -1] * 2]
        else:
            layer.size = (int(target[2]), int(target[3]))
            maps = [
                y for y in self._values.values() if isinstance(y, Layer) and y.size == layer.size
            ]
            layer.like = maps[-1] if maps else None
            usable = floors and bool(maps) and layer.size >= x.size
        if options.get("mode", "nearest") != "nearest" or not usable:
            raise UnsupportedError(" other than as nearest-pixel upsampling")
        return layer


def _joined(mixes: list[Layer], parts: list[list[Term]], bias: Reals) -> Layer:
    if len({mix.size for mix in mixes}) > 1:
        raise UnsupportedError(" on maps of different sizes")
    plain = [term.input for part in parts for term in part if not term.upsampled]
    like, factor = (plain[0], 1) if plain else (mixes[0].like, mixes[0].factor)
    return Layer(Op.MIX, "", mixes[0].size, bias, parts, like=like, factor=factor)


def _per_channel(constant: Any, x: Any) -> Reals:
    if isinstance(constant, Layer) or not isinstance(x, Layer):
        raise UnsupportedError(" of two maps")
    if constant.size != 1 and constant.shape[-3:] != (x.channels, 1, 1):
        raise UnsupportedError(" with a constant that varies across the map")
    return np.broadcast_to(constant.astype(np.float64).ravel(), x.channels).copy()


OPERATORS: dict[str, Callable[..., Layer]] = {
    "Add": lambda self, _, a, b: self.add(a, b),
    "AveragePool": Importer.average_pool,
    "BatchNormalization": Importer.batch_norm,
    "Clip": Importer.clip,
    "Concat": Importer.concat,
    "Conv": Importer.conv,
    "Div": lambda self, _, a, b: self.affine(a, 1 / _per_channel(b, a), 0.0),
    "Dropout": lambda self, _, x, *rest: x,
    "Identity": lambda self, _, x: x,
    "LeakyRelu": lambda self, options, x: self.activated(
        x, Activation.LEAKY, options.get("alpha", 0.01)
    ),
    "MaxPool": Importer.max_pool,
    "Mul": lambda self, _, a, b: self.multiply(a, b),
    "Neg": lambda self, _, x: self.negated(x),
    "PRelu": lambda self, _, x, slope: self.activated(x, Activation.LEAKY, slope),
    "Relu": lambda self, _, x: self.activated(x, Activation.CLAMP, np.inf),
    "Resize": Importer.resize,
    "Sub": lambda self, _, a, b: self.add(a, self.negated(b)),
    "Upsample": Importer.resize,
}
