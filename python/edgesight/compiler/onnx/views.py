"""Follows tensors through transposes, reshapes and slices, so that none of those has to run.

The engine's maps have one layout. A tensor in any other is a view, which knows the pixel and the
channel behind each of its values.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edgesight.compiler.ir.graph import Layer, reading
from edgesight.compiler.ir.operators import Op


class UnsupportedError(Exception):
    """Its text completes "the native engine lacks the operator X"."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


def numbered(layer: Layer) -> Any:
    return np.arange(math.prod(layer.size) * layer.channels, dtype=np.int32)


@dataclass(frozen=True, eq=False)
class View:
    """Either `axis` holds all the channels and the others the pixels in order, or it is `moved`."""

    layer: Layer
    shape: tuple[int, ...]
    axis: int = 1
    moved: Any = None

    @property
    def numbers(self) -> Any:
        """`pixel * channels + channel` for each value."""
        if self.moved is not None:
            return self.moved
        others = np.delete(self.shape, self.axis)
        return np.moveaxis(numbered(self.layer).reshape(*others, -1), -1, self.axis)

    @cached_property
    def whole(self) -> View:
        """The same tensor as all of a layer: a slice, if the view has only some channels."""
        layer, numbers = self.layer, self.moved
        if numbers is None:
            return self
        if numbers.size != math.prod(layer.size) * layer.channels:
            require(layer.op != Op.IMAGE and numbers.size, " on part of the image")
            pixels, channels = np.divmod(numbers, layer.channels)
            first, count = int(channels.min()), int(np.ptp(channels)) + 1
            numbers = pixels * count + channels - first
            layer = reading(Op.SLICE, layer, bias=np.zeros(count), first_channel=first)
            layer.names = tuple(f"{x}[{first}:{first + count}]" for x in self.layer.names)
        in_order = numbered(layer)
        for axis in np.flatnonzero(np.equal(self.shape, layer.channels)):
            if np.array_equal(np.moveaxis(numbers, axis, -1).ravel(), in_order):
                return View(layer, self.shape, int(axis))
        require(np.array_equal(np.sort(numbers, None), in_order), " on part of a map")
        return View(layer, self.shape, moved=numbers)

    def is_like(self, other: View) -> bool:
        plain = self.moved is None and other.moved is None and self.axis == other.axis
        alike = (self.shape, self.layer.channels) == (other.shape, other.layer.channels)
        return alike and (plain or np.array_equal(self.numbers, other.numbers))

    def along(self, axis: int) -> Layer:
        """The layer, if `axis` holds its channels and the other axes its pixels in order."""
        plain = View(self.whole.layer, self.shape, axis % len(self.shape))
        fits = self.shape[axis] == plain.layer.channels and self.whole.is_like(plain)
        require(fits, " other than along the channels of a map")
        return plain.layer

    def holding(self, layer: Layer, axis: int) -> View:
        """A layer of the same pixels, with its channels along `axis`."""
        axis %= len(self.shape)
        return View(layer, (*self.shape[:axis], layer.channels, *self.shape[axis + 1 :]), axis)

    def aligned(self, operand: Any) -> Any:
        """What meets this whole view value by value: a layer, a constant for each channel, or a
        table of (pixels, channels).
        """
        if isinstance(operand, View):
            alike = self.is_like(operand.whole) and self.layer.size == operand.layer.size
            require(alike, " on maps of different shapes or layouts")
            return operand.whole.layer
        require(np.broadcast_shapes(operand.shape, self.shape) == self.shape, " with broadcasting")
        sides = (1,) * (len(self.shape) - operand.ndim) + operand.shape
        if operand.size == 1 or (self.moved is None and operand.size == sides[self.axis]):
            return np.broadcast_to(operand.ravel(), self.layer.channels).astype(np.float64)
        table = np.empty((math.prod(self.layer.size), self.layer.channels))
        table.ravel()[self.numbers] = operand
        return table[0] if np.array_equal(table[1:], table[:-1], equal_nan=True) else table
