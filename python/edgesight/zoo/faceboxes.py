"""Builds FaceBoxes' graph around its checkpoint, which is published without one."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgesight.zoo.torch_file import read_tensors


class _Builder:
    def __init__(self, tensors: dict[str, Any]) -> None:
        self.tensors = {name.removeprefix("module."): x for name, x in tensors.items()}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, op: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Inputs are names or arrays."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"w{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = output or f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [output], **attributes))
        return output

    def conv(self, x: str, name: str, stride: int = 1) -> str:
        weights = self.tensors[f"{name}.weight"]
        bias = [self.tensors[f"{name}.bias"]] if f"{name}.bias" in self.tensors else []
        pads = [weights.shape[2] // 2] * 4
        return self.node("Conv", x, weights, *bias, strides=[stride] * 2, pads=pads)

    def normalized(self, x: str, name: str, stride: int = 1) -> str:
        parts = ("weight", "bias", "running_mean", "running_var")
        statistics = [self.tensors[f"{name}.bn.{part}"] for part in parts]
        return self.node("BatchNormalization", self.conv(x, f"{name}.conv", stride), *statistics)

    def unit(self, x: str, name: str, stride: int = 1) -> str:
        return self.node("Relu", self.normalized(x, name, stride))

    def digest(self, x: str, name: str, stride: int) -> str:
        x = self.normalized(x, name, stride)
        x = self.node("Relu", self.node("Concat", x, self.node("Neg", x), axis=1))
        return self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def inception(self, x: str, name: str) -> str:
        pooled = self.node("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
        branches = []
        for branch, units in (
            (x, ["1x1"]),
            (pooled, ["1x1_2"]),
            (x, ["3x3_reduce", "3x3"]),
            (x, ["3x3_reduce_2", "3x3_2", "3x3_3"]),
        ):
            for unit in units:
                branch = self.unit(branch, f"{name}.branch{unit}")
            branches.append(branch)
        return self.node("Concat", *branches, axis=1)

    def head(self, levels: list[str], name: str, columns: int, output: str = "") -> str:
        rows = [
            self.node(
                "Reshape",
                self.node("Transpose", self.conv(x, f"{name}.{i}"), perm=[0, 2, 3, 1]),
                np.array([1, -1, columns], np.int64),
            )
            for i, x in enumerate(levels)
        ]
        return self.node("Concat", *rows, axis=1, output=output)


def faceboxes_graph(checkpoint: bytes) -> onnx.ModelProto:
    build = _Builder(read_tensors(checkpoint))
    x = build.digest(build.digest("input", "conv1", 4), "conv2", 2)
    for index in (1, 2, 3):
        x = build.inception(x, f"inception{index}")
    levels = [x]
    for name in ("conv3", "conv4"):
        levels.append(build.unit(build.unit(levels[-1], f"{name}_1"), f"{name}_2", 2))
    build.head(levels, "loc", 4, output="loc")
    build.node("Softmax", build.head(levels, "conf", 2), axis=2, output="conf")

    def declare(name: str, *shape: int | str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    graph = helper.make_graph(
        build.nodes,
        "faceboxes",
        [declare("input", 1, 3, "height", "width")],
        [declare("loc", 1, "anchors", 4), declare("conf", 1, "anchors", 2)],
        build.constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
