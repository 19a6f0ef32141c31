"""The compiler's view of a network: layers of the engine's operators, with real weights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgesight.compiler.ir.operators import Activation, Op, Trait, Type

Reals = NDArray[np.float64]


class Normalization(NamedTuple):
    """The network takes (pixel - mean) / std. Both are blue, green, red."""

    mean: Sequence[float]
    std: Sequence[float]


class Window(NamedTuple):
    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1


@dataclass
class Encoding:
    """A layer's numbers as its kernel takes them. Real value = (stored value - zero) x scale."""

    scale: Any = 1.0  # for each channel, as is `zero`
    zero: Any = 0.0
    activation: Activation = Activation.NONE
    weights: list[Any] = field(default_factory=list)  # for each term
    constants: dict[str, Any] = field(default_factory=dict)
    weight_type: str = "f4"
    run: int = 4  # see quantize/rounding.py
    fraction_bits: int = 0


@dataclass(eq=False)
class Term:
    """Weights are (out, height, width, in) for a CONV or a LINEAR, a NORM's gains, an OFFSET's
    table, an ATTENTION's temperatures, and (channels, taps) otherwise.
    """

    input: Layer
    weights: Reals
    upsampled: bool = False


@dataclass(eq=False)
class Layer:
    """Its parts follow each other along the channels; each is a sum of terms."""

    op: Op
    sizes: list[tuple[int, ...]]  # height and width, at each size of input that was tried
    bias: Reals
    parts: list[list[Term]] = field(default_factory=list)
    options: dict[str, float] = field(default_factory=dict)  # see Op
    windows: tuple[Window, ...] = (Window(), Window())  # down, across
    like: Layer | None = None  # a MIX is options["factor"] times as large as this
    activation: Activation = Activation.NONE
    alpha: Reals = field(default_factory=lambda: np.zeros(0))
    names: tuple[str, ...] = ("",)  # of the ONNX tensors that hold its values
    statistics: Reals = field(default_factory=lambda: np.zeros((3, 0)))  # lowest, highest, mean
    keeps_floats: bool = False  # even in int8
    type: Type = Type.FLOAT  # of its map
    streamed: bool = False  # only the next layer reads it, so a few rows are enough
    deferred: bool = False  # its rows are computed when asked for
    encoding: Encoding = field(default_factory=Encoding)

    @property
    def size(self) -> tuple[int, ...]:
        """At the probe size."""
        return self.sizes[0]

    @property
    def channels(self) -> int:
        return len(self.bias)

    @property
    def terms(self) -> list[Term]:
        return [term for part in self.parts for term in part]

    @property
    def input(self) -> Layer:
        return self.parts[0][0].input

    @property
    def is_pointwise(self) -> bool:
        return self.op == Op.CONV and self.input.op != Op.IMAGE and set(self.windows) == {Window()}

    def has(self, traits: Trait) -> bool:
        return bool(self.op.traits & traits)

    def part_channels(self) -> list[slice]:
        ends = np.cumsum([len(part[0].weights) for part in self.parts]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def reading(op: Op, x: Layer, weights: Any = (), bias: Any = None, **options: float) -> Layer:
    """A layer with one input, and of its size."""
    offsets = np.zeros(x.channels) if bias is None else np.asarray(bias, np.float64)
    return Layer(op, x.sizes, offsets, [[Term(x, np.asarray(weights, np.float64))]], options)


def passed_through(layer: Layer) -> Layer:
    """A MIX that copies `layer`."""
    return replace(reading(Op.MIX, layer, np.ones((layer.channels, 1)), factor=1), like=layer)


def copied(outputs: list[Layer]) -> list[Layer]:
    """The outputs of a copy of the graph, which can be rewired freely."""
    twins: dict[Layer, Layer] = {}
    for layer in in_order(outputs):
        parts = [[replace(x, input=twins[x.input]) for x in part] for part in layer.parts]
        twins[layer] = replace(layer, parts=parts, like=twins[layer.like] if layer.like else None)
    return [twins[output] for output in outputs]


def readers_of(layers: Iterable[Layer]) -> dict[Layer, list[Layer]]:
    readers: dict[Layer, list[Layer]] = defaultdict(list)
    for layer in layers:
        for source in dict.fromkeys(term.input for term in layer.terms):
            readers[source].append(layer)
    return readers


def in_order(outputs: Iterable[Layer]) -> list[Layer]:
    """What these outputs need, depth first, so that a layer tends to follow its input."""
    ordered: dict[Layer, None] = {}
    waiting = list(outputs)[::-1]
    while waiting:
        layer = waiting[-1]
        needs = [term.input for term in sorted(layer.terms, key=lambda term: not term.upsampled)]
        missing = next((x for x in [*needs, layer.like] if x and x not in ordered), None)
        if missing:
            waiting.append(missing)
        else:
            ordered[waiting.pop()] = None
    return list(ordered)
