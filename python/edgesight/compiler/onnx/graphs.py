"""Reading, cutting and evaluating pieces of ONNX graphs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from edgesight.core.errors import ModelError

DOMAINS = ("", "ai.onnx")
# These rearrange their first input's values, and compute nothing.
MOVES = {"Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}


def parse_onnx(content: bytes, path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
        if not model.graph.node or not model.opset_import:
            raise ValueError("it has no graph")
        onnx.load_external_data_for_model(model, str(path.parent))
    except Exception as error:  # protobuf's and onnx's errors share no base class
        raise ModelError(
            f"{path}: this is not a whole ONNX file; is it cut short? ({error})"
        ) from error
    return model


def opset_of(model: onnx.ModelProto) -> int:
    return next((x.version for x in model.opset_import if x.domain in DOMAINS), 1)


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {x.name: _value_of(x) for x in node.attribute}


def defaults_of(node: onnx.NodeProto, opset: int) -> dict[str, Any]:
    """What ONNX takes for the attributes that are left out, which depends on the opset."""
    exists = onnx.defs.has(node.op_type, opset)
    known = onnx.defs.get_schema(node.op_type, opset).attributes if exists else {}
    return {name: _value_of(x.default_value) for name, x in known.items() if x.default_value.type}


def _value_of(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def stored_tensors(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    nodes = [x for x in model.graph.node if x.op_type == "Constant"]
    values = {x.output[0]: y.t for x in nodes for y in x.attribute if y.name == "value"}
    return {x.name: x for x in model.graph.initializer} | values


def constants_of(model: onnx.ModelProto) -> dict[str, Any]:
    return {name: numpy_helper.to_array(x) for name, x in stored_tensors(model).items()}


def image_input(model: onnx.ModelProto) -> tuple[str, tuple[int, int] | None]:
    """The input's name, and its (width, height) if the file fixes them."""
    weights = {x.name for x in model.graph.initializer}
    inputs = [x for x in model.graph.input if x.name not in weights]
    tensor = inputs[0].type.tensor_type if len(inputs) == 1 else None
    sides = [side.dim_value for side in tensor.shape.dim] if tensor else []
    if not tensor or tensor.elem_type != onnx.TensorProto.FLOAT or sides[1:-2] not in ([3], [0]):
        raise ModelError("the network must take one float32 image of shape (1, 3, height, width)")
    return inputs[0].name, (sides[3], sides[2]) if min(sides[2:]) > 0 else None


def nodes_for(graph: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """The nodes that these tensors depend on, in order."""
    needed, nodes = set(outputs), []
    for node in reversed(graph):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(node.input)
    return nodes[::-1]


def cut(
    model: onnx.ModelProto, outputs: list[str], size: tuple[int, int] | None
) -> onnx.ModelProto:
    """The graph up to `outputs`, for a (width, height) or for any size.

    Weights that the file lists as inputs become constants, which runtimes optimise far better.
    """
    nodes = nodes_for(model.graph.node, outputs)
    used = {name for node in nodes for name in node.input}
    width, height = size or ("width", "height")
    image = image_input(model)[0]
    graph = helper.make_graph(
        nodes,
        model.graph.name or "network",
        [helper.make_tensor_value_info(image, onnx.TensorProto.FLOAT, [1, 3, height, width])],
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, None) for x in outputs],
        [x for x in model.graph.initializer if x.name in used],
    )
    ir_version = max(4, helper.find_min_ir_version_for(model.opset_import, True))
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=ir_version)


def shaped(shape: Iterable[int]) -> Any:
    """A stand-in for a tensor of which only the shape is known."""
    return np.broadcast_to(np.float32(0), tuple(shape))


def evaluate(node: onnx.NodeProto, values: Mapping[str, Any], opset: int) -> dict[str, Any]:
    try:
        feeds = {name: values[name] for name in node.input if name}
        # Given a bare node, the evaluator ignores the opset.
        inputs, outputs = ([onnx.ValueInfoProto(name=x) for x in y] for y in (feeds, node.output))
        graph = helper.make_graph([node], "node", inputs, outputs)
        results = ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds)
    except Exception as error:
        raise ModelError(f"{describe(node)} cannot be evaluated: {error}") from error
    return dict(zip(node.output, results, strict=False))


def describe(node: onnx.NodeProto) -> str:
    return f"the operator {node.op_type} (which makes {node.output[0]!r})"
