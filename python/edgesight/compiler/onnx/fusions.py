"""Finds the groups of ONNX nodes that exporters make of GELU and of attention, and joins them."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper

from edgesight.compiler.onnx import graphs

# A pattern is a name, which stands for any tensor; a number; a list of alternatives; or a tuple of
# an operator and the patterns of its first inputs.
_ERF = ("Add", ("Erf", [("Div", "x", math.sqrt(2)), ("Mul", "x", math.sqrt(0.5))]), 1.0)
_GELU = [
    ("Mul", ("Mul", "x", _ERF), 0.5),
    ("Mul", ("Mul", "x", 0.5), _ERF),
    ("Mul", "x", ("Mul", _ERF, 0.5)),
]


def _unit(name: str) -> Any:
    length = ("Clip", ("ReduceL2", name), f"least {name}")
    return "Div", name, [("Expand", length), length]


_COSINES = ("MatMul", _unit("q"), ("Transpose", _unit("k")))
_ATTENTION = ("MatMul", ("Softmax", ("Mul", _COSINES, "temperature")), "v")
_JOINED = {
    "Gelu": (_GELU, ["x"]),
    "ChannelAttention": (_ATTENTION, ["q", "k", "v", "temperature", "least q", "least k"]),
}
_LAST_AXIS = ([-1], [3])


class _Matcher:
    def __init__(self, body: onnx.ModelProto) -> None:
        self._opset = graphs.opset_of(body)
        standard = [node for node in body.graph.node if node.domain in graphs.DOMAINS]
        self._makers = {name: node for node in standard for name in node.output}
        self._constants = graphs.constants_of(body)

    def match(self, pattern: Any, tensor: str, bound: dict[str, str]) -> dict[str, str] | None:
        """The tensors that the pattern's names stand for, or None."""
        if isinstance(pattern, str):
            return bound | {pattern: tensor} if bound.get(pattern, tensor) == tensor else None
        if isinstance(pattern, float):
            value = self._constants.get(tensor, np.zeros(0))
            return bound if value.size == 1 and abs(value.item() - pattern) < 1e-5 else None
        if isinstance(pattern, list):
            results = (self.match(option, tensor, bound) for option in pattern)
            return next((found for found in results if found is not None), None)
        node = self._makers.get(tensor)
        if node is None or node.op_type != pattern[0] or not self._has_settings(node):
            return None
        orders = [list(node.input), node.input[::-1]][: 1 + (node.op_type in ("Add", "Mul"))]
        for inputs in orders:
            found: dict[str, str] | None = bound if len(inputs) >= len(pattern) - 1 else None
            for part, name in zip(pattern[1:], inputs, strict=False):
                found = None if found is None else self.match(part, name, found)
            if found is not None:
                return found
        return None

    def _has_settings(self, node: onnx.NodeProto) -> bool:
        settings = graphs.defaults_of(node, self._opset) | graphs.attributes_of(node)
        match node.op_type:
            case "ReduceL2":
                axes = self._constants.get(node.input[-1], settings.get("axes", []))
                return bool(settings["keepdims"]) and np.ravel(axes).tolist() in _LAST_AXIS
            case "Softmax":
                return [settings["axis"]] in _LAST_AXIS
            case "Transpose":
                return settings.get("perm") == [0, 1, 3, 2]
        return node.op_type != "Clip" or not any(node.input[2:])


def fused_nodes(body: onnx.ModelProto) -> list[onnx.NodeProto]:
    """With one node for each group. Only the importer knows those nodes."""
    matcher, nodes = _Matcher(body), list(body.graph.node)
    for index, node in enumerate(nodes):
        for operator, (pattern, inputs) in _JOINED.items():
            if found := matcher.match(pattern, node.output[0], {}):
                nodes[index] = helper.make_node(operator, [found[x] for x in inputs], node.output)
    return graphs.nodes_for(nodes, [output.name for output in body.graph.output])
