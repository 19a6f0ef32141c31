"""Imports networks that move between channels first, channels last and heads, as EdgeEar does.

The engine's maps have one layout, so such moves cost nothing. They are run here on numbered
elements, which show the pixel and the channel behind each value of a tensor.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from edgesight.compiler import onnx_graph
from edgesight.compiler.graph import Activation, Layer, NormMode, Op, Term
from edgesight.compiler.importer import OPERATORS, Importer, explaining
from edgesight.compiler.windows import UnsupportedError

_MOVES = {"Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}
_MOVES |= {"Dropout", "Identity"}
_ELEMENTWISE = {"Add", "Clip", "Div", "LeakyRelu", "Mul", "Neg", "PRelu", "Relu", "Sub"}
_WIDEST_HEAD = 128


@dataclass(frozen=True, eq=False)
class View:
    """A tensor, as `pixel * channels + channel` of a layer for each of its values."""

    layer: Layer
    numbers: NDArray[np.int32]

    @cached_property
    def whole(self) -> View:
        """The same tensor as all of a layer: a slice, if the view has only some channels."""
        pixels, channels = np.divmod(self.numbers, self.layer.channels)
        first, count = int(channels.min()), int(np.ptp(channels)) + 1
        numbers = pixels * count + channels - first
        if not np.array_equal(np.sort(numbers, None), _numbered(self.layer, count)):
            raise UnsupportedError(" on part of a map")
        if count == self.layer.channels:
            return self
        layer = _reading(Op.SLICE, self.layer, np.zeros(count), first_channel=first)
        layer.name = f"{self.layer.name}[{first}:{first + count}]"
        return View(layer, numbers)

    def along(self, axis: int) -> Layer:
        """The layer, if `axis` holds its channels and the other axes its pixels in order."""
        layer, numbers = self.whole.layer, np.moveaxis(self.whole.numbers, axis, -1)
        if numbers.shape[-1] != layer.channels or (numbers.ravel() != _numbered(layer)).any():
            raise UnsupportedError(" other than along the channels of a map")
        return layer

    def planes(self) -> Layer:
        if self.numbers.shape[2:] != self.layer.size:
            raise UnsupportedError(" on a map that was reshaped")
        return self.along(1)

    def holding(self, layer: Layer, axis: int) -> View:
        """Another layer, laid out like this view."""
        others = np.moveaxis(self.numbers, axis, -1).shape[:-1]
        return View(layer, np.moveaxis(_numbered(layer).reshape(*others, -1), -1, axis))


def _numbered(layer: Layer, channels: int | None = None) -> NDArray[np.int32]:
    return np.arange(math.prod(layer.size) * (channels or layer.channels), dtype=np.int32)


def _as_planes(layer: Layer) -> View:
    return View(layer, _numbered(layer).reshape(1, *layer.size, -1).transpose(0, 3, 1, 2))


def _reading(op: Op, x: Layer, bias: Any, weights: Any = (), **options: float) -> Layer:
    term = Term(x, np.asarray(weights, np.float64))
    return Layer(op, "", x.size, np.asarray(bias, np.float64), [[term]], options=options)


class EarImporter(Importer):
    """Its outputs are views."""

    def _add(self, node: onnx.NodeProto) -> None:
        values = map(self._values.get, node.input)
        inputs: list[Any] = [_as_planes(x) if isinstance(x, Layer) else x for x in values]
        if not any(isinstance(x, View) for x in inputs):
            return super()._add(node)
        if node.op_type == "Shape" or (node.op_type in _MOVES and isinstance(inputs[0], View)):
            feeds = dict(zip(node.input, [inputs[0].numbers, *inputs[1:]], strict=True))
            results = onnx_graph.evaluate(node, feeds, self._opset)
            if node.op_type != "Shape":
                results = {name: View(inputs[0].layer, x) for name, x in results.items()}
                if sum(self._uses[name] for name in results) > 1:
                    self._shared.add(inputs[0].layer)
            self._values |= results
            return None
        with explaining(node):
            view = self._translate_views(node, inputs)
            self._keep(node, view.layer)
        self._values[node.output[0]] = view
        return None

    def _translate_views(self, node: onnx.NodeProto, inputs: list[Any]) -> View:
        options = onnx_graph.attributes_of(node)
        if node.op_type in _OWN_OPERATORS:
            return _OWN_OPERATORS[node.op_type](self, options, *inputs)
        if node.op_type not in OPERATORS:
            raise UnsupportedError("")
        if node.op_type not in _ELEMENTWISE:
            maps = [x.planes() if isinstance(x, View) else x for x in inputs]
            return _as_planes(OPERATORS[node.op_type](self, options, *maps))
        view = next(x for x in inputs if isinstance(x, View)).whole
        operands = [self._aligned(x, view) for x in inputs]
        table = next((x for x in operands if np.ndim(x) == 2), None)
        if table is None:
            return View(OPERATORS[node.op_type](self, options, *operands), view.numbers)
        if node.op_type != "Add":
            raise UnsupportedError(" with a constant that varies across the map")
        return View(_reading(Op.OFFSET, view.layer, 0 * view.layer.bias, table), view.numbers)

    def _aligned(self, operand: Any, view: View) -> Any:
        """A layer; a scalar; (channels, 1, 1) values; or a table of (pixels, channels)."""
        if isinstance(operand, View):
            if not np.array_equal(operand.whole.numbers, view.numbers):
                raise UnsupportedError(" on maps of different shapes or layouts")
            return operand.whole.layer
        if operand is None or operand.size == 1:
            return operand if operand is None else operand.reshape(())
        if np.broadcast_shapes(operand.shape, view.numbers.shape) != view.numbers.shape:
            raise UnsupportedError(" with broadcasting")
        table = np.empty((math.prod(view.layer.size), view.layer.channels))
        table.ravel()[view.numbers] = operand
        same = np.array_equal(table[1:], table[:-1], equal_nan=True)
        return table[0, :, None, None] if same else table

    def join(self, options: dict[str, Any], *inputs: Any) -> View:
        if not all(isinstance(x, View) for x in inputs):
            raise UnsupportedError(" other than of maps along their channels")
        layers = [x.along(options["axis"]) for x in inputs]
        return View.holding(inputs[0], self.concat({"axis": 1}, *layers), options["axis"])

    def product(self, options: dict[str, Any], x: Any, weights: Any, bias: Any = None) -> View:
        plain = [options.get(key, 1) for key in ("alpha", "beta")] == [1, 1]
        if isinstance(weights, View) or weights.ndim != 2 or options.get("transA") or not plain:
            raise UnsupportedError(" other than of a map and a constant matrix")
        matrix = weights if options.get("transB") else weights.T
        offsets = None if bias is None else np.broadcast_to(bias.ravel(), len(matrix))
        return View.holding(x, self.conv({}, x.along(-1), matrix[..., None, None], offsets), -1)

    def layer_norm(self, options: dict[str, Any], x: View, gain: Any, bias: Any = None) -> View:
        if options.get("axis", -1) not in (-1, x.numbers.ndim - 1):
            raise UnsupportedError(" other than along the channels of a map")
        offsets = np.zeros_like(gain) if bias is None else bias
        settings = {"mode": NormMode.STANDARDIZE, "epsilon": options.get("epsilon", 1e-5)}
        return x.holding(_reading(Op.NORM, x.along(-1), offsets, gain, **settings), -1)

    def gelu(self, options: dict[str, Any], x: View) -> View:
        layer = x.whole.layer
        if options.get("approximate", "none") != "none":
            raise UnsupportedError(" in its approximate form")
        if not (layer.is_pointwise and self._is_open(layer)):
            raise UnsupportedError(" other than straight after a linear layer")
        layer.activation = Activation.GELU
        return x.whole

    def mean(self, options: dict[str, Any], x: View, axes: Any = None) -> View:
        axes = tuple(np.ravel(options.get("axes", range(x.numbers.ndim) if axes is None else axes)))
        source, keep = x.whole.layer, bool(options.get("keepdims", 1))
        channels = x.whole.numbers % source.channels
        numbers = channels.min(axes, keepdims=keep)
        if numbers.size != source.channels or (numbers != channels.max(axes, keepdims=keep)).any():
            raise UnsupportedError(" other than over all the pixels of a map")
        layer = _reading(Op.AVERAGE, source, np.zeros(source.channels))
        layer.size = (1, 1)
        return View(layer, numbers)

    def attention(self, _: dict[str, Any], q: View, k: View, v: View, *constants: Any) -> View:
        temperature, *least_lengths = constants
        source, heads = q.layer, q.numbers.shape[1]
        pixels, channels = math.prod(source.size), source.channels // 3
        usable = (
            all(isinstance(x, View) and x.layer is source for x in (k, v))
            and all(isinstance(x, np.ndarray) for x in constants)
            and all(x.max() <= 1e-6 for x in least_lengths)
            and temperature.shape[-3:] in ((), (1,), (heads, 1, 1))
            and q.numbers.shape == (1, heads, source.channels / 3 / heads, pixels)
            and 16 <= channels <= heads * _WIDEST_HEAD
        )
        if not usable or not np.array_equal(
            [q.numbers, k.numbers, v.numbers],
            _numbered(source).reshape(1, pixels, 3, heads, -1).transpose(2, 0, 3, 4, 1),
        ):
            raise UnsupportedError(" other than on queries, keys and values of one linear layer")
        temperatures = np.broadcast_to(temperature.ravel(), heads)
        layer = _reading(Op.ATTENTION, source, np.zeros(channels), temperatures)
        return View(layer, _numbered(layer).reshape(1, pixels, heads, -1).transpose(0, 2, 3, 1))


_OWN_OPERATORS: dict[str, Callable[..., View]] = {
    "ChannelAttention": EarImporter.attention,
    "Concat": EarImporter.join,
    "Gelu": EarImporter.gelu,
    "Gemm": EarImporter.product,
    "GlobalAveragePool": lambda self, _, x: self.mean({"axes": [2, 3]}, x),
    "LayerNormalization": EarImporter.layer_norm,
    "MatMul": EarImporter.product,
    "ReduceMean": EarImporter.mean,
}
