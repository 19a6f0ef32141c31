"""A layer's numbers as csrc/kernels/kernels.h takes them."""

from dataclasses import dataclass, field
from typing import Any

from edgesight.compiler.ir.operators import Activation

ONE = 32768  # of 16-bit fractions


@dataclass
class Encoding:
    """Real value = (stored value - zero) x scale, for each channel."""

    scale: Any
    zero: Any
    activation: Activation = Activation.NONE
    weights: list[Any] = field(default_factory=list)  # for each term
    constants: dict[str, Any] = field(default_factory=dict)
    run: int = 4  # see rounding.py
    fraction_bits: int = 0
