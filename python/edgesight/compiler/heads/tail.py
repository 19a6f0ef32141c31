"""Follows a detector's outputs back to the feature maps that they are made of.

Exporters end a network with all manner of transposes, reshapes and slices. Running that tail on
numbered elements shows where each output value comes from, so no back end has to run it.
"""

import math
from collections.abc import Sequence

import numpy as np
import onnx

from edgesight.compiler.heads.columns import SQUASHES, Origins
from edgesight.compiler.onnx import graphs
from edgesight.core.errors import ModelError

_REARRANGING = graphs.MOVES | {"Concat", "Identity", "Sigmoid", "Softmax"}


class Tail:
    def __init__(self, model: onnx.ModelProto, outputs: Sequence[str]) -> None:
        self._model = model
        self._outputs = outputs
        self._producers = {name: node for node in model.graph.node for name in node.output}
        self._traced: set[str] = set()  # what the tail makes, of the maps or of their shapes
        self.maps: list[str] = []
        for name in outputs:
            self._follow_data(name)

    def _follow_data(self, name: str) -> None:
        node = self._producers.get(name)
        if name in self._traced or name in self.maps:
            return
        if node is None or node.op_type not in _REARRANGING or self._puts_channels_first(node):
            self.maps.append(name)
            return
        self._traced.add(name)
        for index, source in enumerate(node.input):
            is_data = index == 0 or node.op_type == "Concat"
            (self._follow_data if is_data else self._follow_shape)(source)

    def _puts_channels_first(self, node: onnx.NodeProto) -> bool:
        """That is where the result of a linear layer becomes a feature map."""
        maker = self._producers.get(node.input[0])
        computed = maker is not None and maker.op_type not in _REARRANGING
        return computed and graphs.attributes_of(node).get("perm") == [0, 3, 1, 2]

    def _follow_shape(self, name: str) -> None:
        node = self._producers.get(name)
        if node is None or name in self._traced:
            return
        self._traced.add(name)
        for source in node.input:
            if node.op_type != "Shape":
                self._follow_shape(source)
            elif source in self._producers:
                self._follow_data(source)

    def check_ranks(self, ranks: Sequence[int]) -> None:
        for name, rank in zip(self.maps, ranks, strict=True):
            if rank != 4:
                raise ModelError(
                    f"the outputs {', '.join(self._outputs)} are not just rearranged feature maps: "
                    f"{graphs.describe(self._producers[name])} stands between. If the file "
                    "ends in its own decoder, name the tensors that go into that"
                )

    def trace(self, shapes: Sequence[Sequence[int]], size: tuple[int, int]) -> dict[str, Origins]:
        """`shapes` are those of `self.maps` for an input of (width, height) `size`."""
        self.check_ranks(list(map(len, shapes)))
        starts = np.cumsum([0, *map(math.prod, shapes)])
        total = int(starts[-1])
        values = graphs.constants_of(self._model)
        values[graphs.image_input(self._model)[0]] = graphs.shaped((1, 3, size[1], size[0]))
        for name, start, shape in zip(self.maps, starts, shapes, strict=False):
            values[name] = start + np.arange(math.prod(shape)).reshape(shape)
        groups, group_sizes = np.zeros((2, total), np.int64)

        opset = graphs.opset_of(self._model)
        for node in self._model.graph.node:
            if not self._traced.intersection(node.output):
                continue
            if node.op_type not in ("Sigmoid", "Softmax"):
                values |= graphs.evaluate(node, values, opset)
                continue
            numbers = values[node.input[0]]
            if numbers.max() >= total:
                raise ModelError(f"{graphs.describe(node)} squashes its input a second time")
            values[node.output[0]] = numbers + total * SQUASHES.index(node.op_type.lower())
            if node.op_type == "Softmax":
                axis = (graphs.defaults_of(node, opset) | graphs.attributes_of(node))["axis"]
                axes = (axis,) if opset >= 13 else tuple(range(axis % numbers.ndim, numbers.ndim))
                groups[numbers] = numbers.min(axes, keepdims=True)
                group_sizes[numbers] = math.prod(numbers.shape[i] for i in axes)

        cells = np.array([shape[2] * shape[3] for shape in shapes])
        origins = {}
        for name in self._outputs:
            squash, numbers = np.divmod(values[name].ravel(), total)
            maps = np.searchsorted(starts, numbers, "right") - 1
            channel, cell = np.divmod(numbers - starts[maps], cells[maps])
            channels_first = values[name].shape[2:] == tuple(shapes[maps[0]][2:])
            origins[name] = Origins(
                maps, channel, cell, squash, groups[numbers], group_sizes[numbers], channels_first
            )
        return origins
