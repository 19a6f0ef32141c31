"""What each ONNX operator costs. docs/evaluation.md lists the rules.

Those for convolution, max pooling, ReLU, batch norm, L2 norm, bilinear upsampling and sigmoid are
from Feng et al., "Detect Faces Efficiently: A Survey and Evaluations".
"""

from collections.abc import Mapping, Sequence
from math import prod

from edgesight.compiler.onnx.shapes import CONVOLUTIONS, PRODUCTS, Node, Shape


def _each(costs: Mapping[int, str]) -> dict[str, int]:
    return {name: cost for cost, names in costs.items() for name in names.split()}


_FOR_EACH_OUTPUT = _each(
    {
        0: "Cast CastLike Concat Constant ConstantOfShape DepthToSpace Dropout Expand Flatten "
        "Gather GatherElements GatherND Identity Pad Range Reshape Shape Size Slice SpaceToDepth "
        "Split Squeeze Tile Transpose Unsqueeze",
        1: "Abs Add And Ceil Cos Div Equal Erf Exp Floor Greater GreaterOrEqual Less LessOrEqual "
        "Log Mod Mul Neg Not Or Pow Reciprocal Round Sign Sin Sqrt Sub Where",
        2: "Relu DequantizeLinear QuantizeLinear",
        3: "Elu LeakyRelu LogSoftmax LpNormalization PRelu Sigmoid Softmax Softplus Tanh",
        4: "Clip DynamicQuantizeLinear",
        5: "Gelu",
        6: "BatchNormalization HardSigmoid",
        7: "GroupNormalization HardSwish InstanceNormalization LayerNormalization",
    }
)
_FOR_EACH_INPUT = _each(
    {
        1: "ArgMax ArgMin GlobalAveragePool GlobalMaxPool ReduceMax ReduceMean ReduceMin "
        "ReduceProd ReduceSum",
        2: "ReduceL1 ReduceL2 ReduceSumSquare",
    }
)
_RESIZING = {"nearest": 0, "linear": 19, "bilinear": 19}


def _for_each_output(node: Node) -> int | None:
    if node.operator in ("Resize", "Upsample"):
        return _RESIZING.get(node.attributes.get("mode", "nearest"))
    if node.operator in ("MaxPool", "AveragePool"):
        return prod(node.attributes.get("kernel_shape", ()))
    if node.operator in ("Max", "Min", "Sum"):
        return len(node.inputs) - 1
    return _FOR_EACH_OUTPUT.get(node.operator)


def cost(
    node: Node, inputs: Sequence[Shape | None], output: Shape | None
) -> tuple[int, int, str | None]:
    """Multiply-adds, FLOPs, and why there is no count. None is a shape unknown or left out."""
    operator, each = node.operator, _for_each_output(node)
    if each is None and operator not in PRODUCTS and operator not in _FOR_EACH_INPUT:
        return 0, 0, "no rule"
    if output is None:
        return 0, 0, "shape unknown"
    outputs, first = prod(output), (inputs[0] if inputs else None) or ()
    if operator not in PRODUCTS:
        return 0, prod(first) * _FOR_EACH_INPUT[operator] if each is None else outputs * each, None
    second, bias = (inputs[i] if 0 <= i < len(inputs) else None for i in PRODUCTS[operator])
    if operator in CONVOLUTIONS:
        macs = (prod(first) if operator == "ConvTranspose" else outputs) * prod((second or ())[1:])
    else:
        macs = outputs * first[0 if node.attributes.get("transA") else -1]
    return macs, macs + max(macs - outputs, 0) + (0 if bias is None else outputs), None


def weight_inputs(operator: str, inputs: Sequence[Shape | None]) -> Sequence[int]:
    """The inputs that are learnt, if they are constant."""
    if operator in PRODUCTS:
        return PRODUCTS[operator]
    if operator == "PRelu" or operator.endswith("Normalization"):
        return (1, 2)  # not a batch norm's running mean and variance
    if operator in ("Add", "Sub", "Mul", "Div"):
        # A value for each channel: not a scalar, nor a table of anchors or positions.
        return [i for i, shape in enumerate(inputs) if sum(x > 1 for x in shape or ()) == 1]
    return ()
