"""Adds up the costs of a graph's nodes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import onnx

from edgesight.compiler.flops import rules
from edgesight.compiler.onnx import shapes
from edgesight.compiler.onnx.shapes import Tensor, Unknown
from edgesight.core.errors import ArgumentError, ModelError

Size = tuple[int, int]

DEFAULT_SIZE = (640, 480)


class NodeCost(NamedTuple):
    name: str
    operator: str
    shape: shapes.Shape | None  # of its first output
    params: int
    macs: int
    flops: int
    uncounted: str | None  # why it adds nothing to the totals


@dataclass(frozen=True)
class Count:
    size: Size | None
    layers: list[NodeCost]

    def totals(self) -> dict[str, int]:
        operators = Counter(layer.operator for layer in self.layers)
        return {
            "params": sum(layer.params for layer in self.layers),
            "conv_layers": sum(operators[name] for name in shapes.CONVOLUTIONS),
            "batch_norm_layers": operators["BatchNormalization"],
            "macs": sum(layer.macs for layer in self.layers),
            "flops": sum(layer.flops for layer in self.layers),
        }

    def uncounted(self) -> Counter[tuple[str, str]]:
        """How many nodes are left out, for each operator and reason."""
        return Counter((x.operator, x.uncounted) for x in self.layers if x.uncounted)


class Costs:
    """Counts one graph, at any number of input sizes."""

    def __init__(
        self, model: onnx.ModelProto, size: Size | None = None, padded: Callable[[int], int] = int
    ) -> None:
        self._graph = shapes.ShapeInference(model)
        self._usual_size = size or self._graph.declared_size or DEFAULT_SIZE
        self._padded = padded

    def count(self, size: Size | None = None) -> Count:
        """At this (width, height), padded as the model's manifest asks."""
        if self._graph.takes_image:
            size = (self._padded(size[0]), self._padded(size[1])) if size else self._usual_size
        elif size:
            raise ArgumentError("this network takes no image, so it takes no size")
        tensors = self._graph.tensors(size)
        layers: list[NodeCost] = []
        seen: set[str] = set()  # weights that layers share count once
        for node in self._graph.nodes:
            output = tensors.get(node.outputs[0]) if node.outputs else None
            if isinstance(output, Unknown) and output.misfit and node.operator in shapes.PRODUCTS:
                at = "{}x{}".format(*size) if size else "its declared size"
                raise ModelError(f"the network cannot run at {at}: {output.misfit}")
            if isinstance(output, Tensor) and output.constant:
                continue  # a runtime works it out once
            inputs = [x if isinstance(x, Tensor) else None for x in map(tensors.get, node.inputs)]
            given, params = [x.shape if x else None for x in inputs], 0
            learnt = rules.weight_inputs(node.operator, given)
            for index, (name, x) in enumerate(zip(node.inputs, inputs, strict=True)):
                if index in learnt and x and x.constant and name not in seen:
                    params += prod(x.shape)
                    seen.add(name)
            shape = output.shape if isinstance(output, Tensor) else None
            cost = rules.cost(node, given, shape)
            layers.append(NodeCost(node.name, node.operator, shape, params, *cost))
        return Count(size, layers)
