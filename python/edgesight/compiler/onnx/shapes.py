"""The shape of every tensor of an ONNX graph, at a given input size, for the importer and FLOPs.

ONNX infers each node's. Arithmetic on shapes, which exporters leave in a graph of any size, is
worked out on the way. Answers are remembered, so that hundreds of sizes cost little.
"""

from contextlib import suppress
from functools import cache, lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgesight.compiler.onnx import graphs
from edgesight.core.errors import ModelError

Shape = tuple[int, ...]

# Where the second factor and the bias are among the inputs.
CONVOLUTIONS = {"Conv": (1, 2), "ConvTranspose": (1, 2), "ConvInteger": (1, -1)}
CONVOLUTIONS |= {"QLinearConv": (3, 8)}
PRODUCTS = CONVOLUTIONS | {"Gemm": (1, 2), "MatMul": (1, -1), "MatMulInteger": (1, -1)}
PRODUCTS |= {"QLinearMatMul": (3, -1)}

_MOST_VALUES = 12  # shapes, scales and pads are this short
# These are half of most graphs, and asking ONNX takes far longer than knowing.
_KEEP_SHAPE = {"BatchNormalization", "Clip", "LeakyRelu", "PRelu", "Relu"}


class Tensor(NamedTuple):
    shape: Shape
    element_type: int
    constant: bool = False  # whatever the pixels are
    content: bytes | None = None  # of a short constant

    def array(self) -> Any:
        kind = helper.tensor_dtype_to_np_dtype(self.element_type)
        return np.frombuffer(self.content or b"", kind).reshape(self.shape)


class Unknown(NamedTuple):
    """Stands for a tensor whose shape cannot be told."""

    misfit: str = ""  # if the cause is a node that cannot run at this size: its complaint


def _constant(array: Any) -> Tensor:
    array = np.asarray(array)
    short = array.size <= _MOST_VALUES and array.dtype.kind in "biuf"
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return Tensor(array.shape, kind, True, array.tobytes() if short else None)


def _stored(tensor: onnx.TensorProto) -> Tensor:
    if prod(tensor.dims) > _MOST_VALUES or tensor.data_location == tensor.EXTERNAL:
        return Tensor(tuple(tensor.dims), tensor.data_type, True)
    return _constant(numpy_helper.to_array(tensor))


_Outputs = tuple[Tensor | Unknown, ...]
_type_of = lru_cache(4096)(helper.make_tensor_type_proto)


class Node:
    def __init__(self, proto: onnx.NodeProto, model: onnx.ModelProto) -> None:
        self._proto, self._opset = proto, graphs.opset_of(model)
        self._imports = list(model.opset_import)
        domain = "" if proto.domain == "ai.onnx" else proto.domain
        self.operator = f"{domain}.{proto.op_type}".removeprefix(".")
        self.inputs, self.outputs = tuple(proto.input), tuple(proto.output)
        self.name = proto.name or next(iter(self.outputs), "")
        self.attributes = graphs.attributes_of(proto)
        # Nodes with the same signature give the same answers.
        settings = (x.SerializeToString() for x in proto.attribute)
        wiring = tuple(map(self.inputs.index, self.inputs)), tuple(map(bool, self.outputs))
        self.signature = (self.operator, *wiring, *settings)

    def infer(self, *inputs: Tensor | Unknown | None) -> _Outputs:
        if unknown := [x for x in inputs if isinstance(x, Unknown)]:
            return (max(unknown),) * len(self.outputs)
        given = {n: x for n, x in zip(self.inputs, inputs, strict=True) if isinstance(x, Tensor)}
        try:
            outputs = self._infer(given)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            shapes = " and ".join(str(list(x.shape)) for x in given.values())
            misfit = f"{self.operator} cannot take {shapes}: {str(error).splitlines()[0]}"
            return (Unknown(misfit),) * len(self.outputs)
        return tuple(outputs.get(name, Unknown()) for name in self.outputs)

    def _infer(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        if not onnx.defs.has(self.operator) or self.operator in ("If", "Loop", "Scan"):
            return {}
        if self.operator in ("Shape", "Size"):
            shape = given[self.inputs[0]].shape
            sides = shape[self.attributes.get("start") : self.attributes.get("end")]
            value = sides if self.operator == "Shape" else prod(shape)
            return {self.outputs[0]: _constant(np.array(value, np.int64))}
        if self.operator in _KEEP_SHAPE and not given[self.inputs[0]].constant:
            return {self.outputs[0]: given[self.inputs[0]]}
        arrays = {name: x.array() for name, x in given.items() if x.content is not None}
        outputs = self._infer_shapes(given, arrays)
        short = outputs and all(prod(x.shape) <= _MOST_VALUES for x in outputs.values())
        if short and len(arrays) == len(given):
            with suppress(ModelError):  # ONNX cannot evaluate some old operators; shapes will do
                values = graphs.evaluate(self._proto, arrays, self._opset)
                return {name: _constant(x) for name, x in values.items()}
        return outputs

    def _infer_shapes(self, given: dict[str, Tensor], arrays: dict[str, Any]) -> dict[str, Tensor]:
        if self.operator == "Resize":  # or ONNX would take the type below for given scales
            arrays = arrays | {"": np.empty(0, np.float32)}
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(self.operator, self._opset),
            self._proto,
            # Older versions of ONNX want a type even for an input that is left out.
            {"": onnx.TypeProto()}
            | {name: _type_of(x.element_type, x.shape) for name, x in given.items()},
            {name: numpy_helper.from_array(x, name) for name, x in arrays.items()},
            opset_imports=self._imports,
        )
        # A layer that is fed constants, such as a table of positions, still counts as a layer.
        constant = self.operator not in PRODUCTS and all(x.constant for x in given.values())
        outputs = {}
        for name, kind in types.items():
            tensor = kind.tensor_type
            if tensor.HasField("shape") and all(x.HasField("dim_value") for x in tensor.shape.dim):
                shape = tuple(side.dim_value for side in tensor.shape.dim)
                if self.attributes.get("ceil_mode"):
                    shape = self._without_empty_windows(shape, given[self.inputs[0]].shape)
                outputs[name] = Tensor(shape, tensor.elem_type, constant)
                # ONNX itself lets these two pass.
                if min(shape, default=0) < 0:
                    raise onnx.shape_inference.InferenceError("the input is too small")
                if self.operator == "Reshape" and prod(shape) != prod(given[self.inputs[0]].shape):
                    raise onnx.shape_inference.InferenceError(f"it makes {list(shape)}")
        return outputs

    def _without_empty_windows(self, shape: Shape, given: Shape) -> Shape:
        """Runtimes leave out a pool's last window if it starts past the input. ONNX may not."""
        strides = self.attributes.get("strides", [1] * len(shape))
        pads = self.attributes.get("pads", [0] * len(shape))
        axes = zip(shape[2:], given[2:], strides, pads, strict=False)
        return (*shape[:2], *(n - ((n - 1) * step >= side + pad) for n, side, step, pad in axes))


class ShapeInference:
    def __init__(self, model: onnx.ModelProto) -> None:
        if model.functions:
            from onnx.inliner import inline_local_functions

            model = inline_local_functions(model)
        stored = {name: _stored(x) for name, x in graphs.stored_tensors(model).items()}
        self._stored = stored
        self.nodes = [Node(x, model) for x in model.graph.node if not stored.keys() & x.output]
        self._infer = {node.signature: cache(node.infer) for node in self.nodes}
        inputs = [x for x in model.graph.input if x.name not in stored]
        self._inputs = {x.name: x.type.tensor_type for x in inputs}
        self._image = next((n for n, x in self._inputs.items() if len(x.shape.dim) == 4), None)
        sides = self._declared(self._image) if self._image else [0] * 4
        self._channels_last = sides[3] in (1, 3, 4) and sides[1] not in (1, 3, 4)
        height, width = sides[1:3] if self._channels_last else sides[2:]
        self.takes_image = self._image is not None
        self.declared_size = (width, height) if width and height else None

    def _declared(self, name: str) -> list[int]:
        """0 for a side that is left open, except that a batch is one."""
        sides = [max(side.dim_value, 0) for side in self._inputs[name].shape.dim]
        return [side or int(axis == 0) for axis, side in enumerate(sides)]

    def tensors(self, size: tuple[int, int] | None) -> dict[str, Tensor | Unknown]:
        tensors: dict[str, Tensor | Unknown] = dict(self._stored)
        for name, kind in self._inputs.items():
            sides = self._declared(name)
            if name == self._image and size:
                planes, pixels = [sides[1] or 3, *size[::-1]], [*size[::-1], sides[3] or 3]
                sides[1:] = pixels if self._channels_last else planes
            known = kind.HasField("shape") and all(sides)
            tensors[name] = Tensor(tuple(sides), kind.elem_type) if known else Unknown()
        for node in self.nodes:
            try:
                inputs = [tensors[name] if name else None for name in node.inputs]
                tensors.update(zip(node.outputs, self._infer[node.signature](*inputs), strict=True))
                tensors.pop("", None)  # the name of whatever is left out
            except (LookupError, onnx.defs.SchemaError) as error:
                raise ModelError(f"the node {node.name!r} is malformed ({error})") from error
        return tensors
