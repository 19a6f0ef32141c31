"""The compiler's view of a network: the engine's few operators, with real-valued weights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]


class Op(IntEnum):
    IMAGE = 0
    CONV = 1
    DEPTHWISE = 2
    MAX_POOL = 3
    MIX = 4
    LINEAR = 5
    NORM = 6
    SLICE = 7
    OFFSET = 8
    CLIPPED_DEPTHWISE = 9
    ATTENTION = 10
    AVERAGE = 11

    @property
    def makes_spans(self) -> bool:
        return self >= Op.LINEAR

    @property
    def reads_whole_map(self) -> bool:
        return self >= Op.CLIPPED_DEPTHWISE


class Type(IntEnum):
    BYTE = 0
    SHORT = 1
    FLOAT = 2


class Activation(IntEnum):
    NONE = 0
    CLAMP = 1  # to [0, knee]
    LEAKY = 2  # negative values times knee
    GELU = 3


class NormMode(IntEnum):
    PLAIN = 0
    STANDARDIZE = 1  # layer norm
    PEAK = 2  # each pixel is divided by its largest magnitude, which goes with it


class Window(NamedTuple):
    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1


@dataclass(eq=False)
class Term:
    """Weights are (out, height, width, in) for a CONV, (out, in) for a LINEAR, a NORM's gains, an
    OFFSET's table, an ATTENTION's temperatures, and (channels, taps) otherwise.
    """

    input: Layer
    weights: Reals
    upsampled: bool = False


@dataclass(eq=False)
class Layer:
    """Its parts follow each other along the channels; each is a sum of terms."""

    op: Op
    name: str
    size: tuple[int, int]  # height and width, at the probe size
    bias: Reals
    parts: list[list[Term]] = field(default_factory=list)
    windows: tuple[Window, Window] = (Window(), Window())  # down, across
    rounds_up: bool = False
    like: Layer | None = None  # a MIX is `factor` times as large as this
    factor: int = 1
    activation: Activation = Activation.NONE
    knee: Reals = field(default_factory=lambda: np.zeros(0))
    statistics: Reals | None = None  # (3, channels): lowest, highest and mean value
    options: dict[str, float] = field(default_factory=dict)  # mode, epsilon, first_channel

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

    def spans(self) -> list[slice]:
        """The channels of each part."""
        ends = np.cumsum([len(part[0].weights) for part in self.parts]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def passed_through(layer: Layer, name: str) -> Layer:
    """A MIX that copies `layer`."""
    term = Term(layer, np.ones((layer.channels, 1)))
    return Layer(Op.MIX, name, layer.size, np.zeros(layer.channels), [[term]], like=layer)


def copied(outputs: Iterable[Layer]) -> dict[Layer, Layer]:
    """Each layer's twin in a graph that can be rewired freely."""
    twins: dict[Layer, Layer] = {}
    for layer in in_order(outputs):
        parts = [[replace(x, input=twins[x.input]) for x in part] for part in layer.parts]
        twins[layer] = replace(layer, parts=parts, like=twins[layer.like] if layer.like else None)
    return twins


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
