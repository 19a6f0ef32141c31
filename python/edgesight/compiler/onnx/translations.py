"""Translates each ONNX operator into the engine's layers. The tables at the end list them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgesight.compiler.ir.graph import Layer, Window, passed_through, reading
from edgesight.compiler.ir.operators import Activation, NormMode, Op
from edgesight.compiler.onnx.folding import Builder
from edgesight.compiler.onnx.views import View, numbered, require

Options = dict[str, Any]

_MAX_WINDOW = 16
_WIDEST_HEAD = 128


def _windows(options: Options, sizes: Sequence[int]) -> tuple[Window, ...]:
    windows = []
    automatic = options.get("auto_pad", "NOTSET")
    for axis, size in enumerate(sizes):
        stride, dilation = (options.get(key, (1, 1))[axis] for key in ("strides", "dilations"))
        window = Window(size, stride, dilation, *options.get("pads", (0,) * 4)[axis::2])
        if automatic.startswith("SAME"):
            require(stride == 1, " with a stride and padding that depends on the input size")
            before = (window.extent - (automatic == "SAME_UPPER")) // 2
            window = window._replace(before=before, after=window.extent - 1 - before)
        fits = max(window[:3]) <= _MAX_WINDOW and max(window[3:]) < window.extent
        require(fits, f" with a window over {_MAX_WINDOW}, or more padding than window")
        windows.append(window)
    return tuple(windows)


def conv(built: Builder, options: Options, x: Layer, weights: Any, bias: Any = None) -> Layer:
    outputs, per_group = weights.shape[:2]
    groups = options.get("group", 1)
    fits = per_group * groups == x.channels and outputs % groups == 0
    require(fits, f" with weights that do not fit its {x.channels} channels")
    kernel = weights.astype(np.float64).transpose(0, 2, 3, 1)
    if groups == outputs == x.channels and x.op != Op.IMAGE:
        op, kernel = Op.DEPTHWISE, kernel.reshape(outputs, -1)
    else:
        group_of = np.arange(outputs) // (outputs // groups)
        belongs = group_of[:, None] == np.arange(x.channels) // per_group
        op, kernel = Op.CONV, np.tile(kernel, groups) * belongs[:, None, None]
        if x.op == Op.IMAGE and built.red_first:
            kernel = kernel[..., ::-1]
    layer = reading(op, x, kernel, np.zeros(outputs) if bias is None else bias)
    return replace(layer, windows=_windows(options, weights.shape[2:]))


def max_pool(_: Builder, options: Options, x: Layer) -> Layer:
    windows = _windows(options, options["kernel_shape"])
    require(all(window.dilation == 1 for window in windows), " with dilation")
    rounds_up = options.get("ceil_mode", 0)
    layer = reading(Op.MAX_POOL, x, np.zeros((x.channels, 0)), rounds_up=rounds_up)
    return replace(layer, windows=windows)


def average_pool(built: Builder, options: Options, x: Layer) -> Layer:
    shape = options["kernel_shape"]
    padded = any(window.before or window.after for window in _windows(options, shape))
    require(not padded or options.get("count_include_pad"), " with windows of varying size")
    weights = np.full((x.channels, 1, *shape), 1 / math.prod(shape))
    return conv(built, options | {"group": x.channels}, x, weights)


def batch_norm(built: Builder, options: Options, x: Layer, *statistics: Any) -> Layer:
    require(options.get("is_test", built.opset >= 7), " in training mode")
    scale, offset, mean, variance = (values.astype(np.float64) for values in statistics)
    gain = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
    return built.affine(x, gain, offset - mean * gain)


def resize(built: Builder, options: Options, x: Layer, *targets: Any) -> Layer:
    given = [value for value in targets if value is not None and value.shape == (4,)]
    target = given[-1] if given else np.array(options.get("scales", [0.0] * 4))
    origin = options.get("coordinate_transformation_mode", "half_pixel")
    rounding = options.get("nearest_mode", "round_prefer_floor")
    # At a whole factor, several rules pick the same pixel. Otherwise only flooring will do.
    floors = built.opset < 11 or (origin, rounding) == ("asymmetric", "floor")
    centred = (origin, rounding) == ("tf_half_pixel_for_nn", "floor") or (
        origin in ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
        and rounding.startswith("round")
    )
    sizes, scaled = built.output_sizes, target.dtype.kind == "f"
    factor = sizes[0][0] // x.size[0]
    whole = factor <= _MAX_WINDOW and np.array_equal(sizes, np.multiply(x.sizes, factor))
    twins = [y for y in built.layers if y.sizes == sizes and floors and not (scaled and whole)]
    usable = (twins and np.greater_equal(sizes, x.sizes).all()) or (whole and (floors or centred))
    plain = not scaled or target.tolist() == [1, 1, factor, factor]
    nearest = options.get("mode", "nearest") == "nearest"
    require(nearest and usable and plain, " other than as nearest-pixel upsampling")
    layer = passed_through(x)
    layer.terms[0].upsampled = True
    layer.like, layer.options["factor"] = (twins[-1], 1) if twins else (x, factor)
    return layer


def clip(built: Builder, options: Options, x: Layer, low: Any = None, high: Any = None) -> Layer:
    require(np.all(options.get("min", low) == 0), " with a minimum other than 0")
    limit = options.get("max", np.inf if high is None else high)
    return built.activated(x, Activation.CLAMP, limit)


def gelu(built: Builder, _: Options, x: Layer) -> Layer:
    layer = built.activated(x, Activation.GELU)
    require(layer.is_pointwise, " other than straight after a linear layer")
    return layer


def dropout(_: Builder, __: Options, x: View, ___: Any = None, training: Any = False) -> View:
    require(not training, " in training mode")
    return x


def concat(built: Builder, options: Options, *inputs: Any) -> View:
    require(all(isinstance(x, View) for x in inputs), " other than of maps along their channels")
    layer = built.concatenated([x.along(options["axis"]) for x in inputs])
    return View.holding(inputs[0], layer, options["axis"])


def product(built: Builder, options: Options, x: View, weights: Any, bias: Any = None) -> View:
    require(weights.ndim == 2, " other than of a map and a constant matrix")
    matrix = weights if options.get("transB") else weights.T
    view = x.holding(conv(built, {}, x.along(-1), matrix[..., None, None]), -1)
    if bias is not None:
        built.affine(view.layer, 1, view.aligned(bias))
    return view


def layer_norm(_: Builder, options: Options, x: View, *constants: Any) -> View:
    last = options.get("axis", -1) in (-1, len(x.shape) - 1)
    require(last, " other than along the channels of a map")
    view = x.holding(x.along(-1), -1)
    factors = [view.aligned(values) for values in constants if values is not None]
    require(all(values.ndim == 1 for values in factors), " with gains that vary across the map")
    settings = {"mode": NormMode.STANDARDIZE, "epsilon": options.get("epsilon", 1e-5)}
    return replace(view, layer=reading(Op.NORM, view.layer, *factors, **settings))


def mean(_: Builder, options: Options, x: View, axes: Any = None) -> View:
    axes = tuple(np.ravel(options.get("axes", range(len(x.shape)) if axes is None else axes)))
    source, keep = x.whole.layer, bool(options.get("keepdims", 1))
    channels = x.whole.numbers % source.channels
    numbers = np.asarray(channels.min(axes, keepdims=keep))
    whole = numbers.size == source.channels and (numbers == channels.max(axes, keepdims=keep)).all()
    require(whole, " other than over all the pixels of a map")
    layer = replace(reading(Op.AVERAGE, source), sizes=[(1, 1)] * len(source.sizes))
    return View(layer, numbers.shape, moved=numbers)


def global_mean(built: Builder, _: Options, x: View) -> View:
    return mean(built, {"axes": range(2, len(x.shape))}, x)


def attention(_: Builder, __: Options, q: Any, k: Any, v: Any, *constants: Any) -> View:
    temperature, *least_lengths = constants
    otherwise = " other than on queries, keys and values of one linear layer"
    require(all(isinstance(x, View) and x.layer is q.layer for x in (q, k, v)), otherwise)
    require(len(q.shape) == 4 and all(isinstance(x, np.ndarray) for x in constants), otherwise)
    source, heads = q.layer, q.shape[1]
    pixels, channels = math.prod(source.size), source.channels // 3
    usable = (
        all(x.max() <= 1e-6 for x in least_lengths)
        and temperature.shape[-3:] in ((), (1,), (heads, 1, 1))
        and q.shape == k.shape == v.shape == (1, heads, source.channels / 3 / heads, pixels)
        and 16 <= channels <= heads * _WIDEST_HEAD
    )
    require(usable, otherwise)
    in_order = numbered(source).reshape(1, pixels, 3, heads, -1).transpose(2, 0, 3, 4, 1)
    require(np.array_equal([q.numbers, k.numbers, v.numbers], in_order), otherwise)
    temperatures = np.broadcast_to(temperature.ravel(), heads)
    layer = reading(Op.ATTENTION, source, temperatures, np.zeros(channels), heads=heads)
    numbers = numbered(layer).reshape(1, pixels, heads, -1).transpose(0, 2, 3, 1)
    return View(layer, q.shape, moved=numbers)


# A row is a function and the attributes that it allows for. Any other attribute must have the
# value that ONNX gives it by default.
_Table = dict[str, tuple[Callable[..., Any], str]]
_WINDOW = "auto_pad dilations kernel_shape pads strides"
_SAMPLING = "coordinate_transformation_mode nearest_mode mode scales"

# From a layer whose channels come first, and constants, to a layer.
ON_PLANES: _Table = {
    "AveragePool": (average_pool, f"{_WINDOW} count_include_pad"),
    "BatchNormalization": (batch_norm, "epsilon is_test momentum"),
    "Conv": (conv, f"{_WINDOW} group"),
    "MaxPool": (max_pool, f"{_WINDOW} ceil_mode storage_order"),
    "Resize": (resize, f"{_SAMPLING} cubic_coeff_a exclude_outside extrapolation_value"),
    "Upsample": (resize, _SAMPLING),
}
# From what View.aligned gives, in any layout, to a layer.
ON_ELEMENTS: _Table = {
    "Add": (lambda built, _, a, b: built.add(a, b), ""),
    "Clip": (clip, "min max"),
    "Div": (lambda built, _, x, divisor: built.affine(x, 1 / divisor, 0), ""),
    "Gelu": (gelu, ""),
    "LeakyRelu": (
        lambda built, options, x: built.activated(x, Activation.LEAKY, options.get("alpha", 0.01)),
        "alpha",
    ),
    "Mul": (lambda built, _, a, b: built.multiply(a, b), ""),
    "Neg": (lambda built, _, x: built.negated(x), ""),
    "PRelu": (lambda built, _, x, slope: built.activated(x, Activation.LEAKY, slope), ""),
    "Relu": (lambda built, _, x: built.activated(x, Activation.CLAMP, np.inf), ""),
    "Sub": (lambda built, _, a, b: built.add(a, built.negated(b)), ""),
}
# From views and constants to a view.
ON_VIEWS: _Table = {
    "ChannelAttention": (attention, ""),
    "Concat": (concat, "axis"),
    "Dropout": (dropout, "ratio seed"),
    "Gemm": (product, "transB"),
    "GlobalAveragePool": (global_mean, ""),
    "Identity": (dropout, ""),
    "LayerNormalization": (layer_norm, "axis epsilon"),
    "MatMul": (product, ""),
    "ReduceMean": (mean, "axes keepdims"),
}
TRANSLATIONS = ON_PLANES | ON_ELEMENTS | ON_VIEWS
# The others take a map as their first input only.
TAKE_SEVERAL_MAPS = {"Add", "ChannelAttention", "Concat", "Mul", "Sub"}
