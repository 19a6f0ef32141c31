"""The operator table. Each row has its twin in a file of csrc/engine/ops."""

from enum import Enum, Flag, IntEnum, auto


class Trait(Flag):
    INTEGERS = auto()  # it can work wholly in integers; others take and give floats
    DENSE = auto()  # in int8 it multiplies bytes
    SPANS = auto()  # it makes several short rows in one call
    READS_WHOLE_MAP = auto()
    MAKES_WHOLE_MAP = auto()
    GAPLESS = auto()  # no padded window may read its map or its input
    WHOLE_MAPS = READS_WHOLE_MAP | MAKES_WHOLE_MAP


class Op(Enum):
    """Its id in bundles, the first bundle version that has it, its traits, and its stored fields.

    A field is one that emit/program.py names, or else a number in the layer's `options`.
    """

    IMAGE = 0, 1, Trait.INTEGERS, ""
    CONV = 1, 1, Trait.INTEGERS | Trait.DENSE, "windows parts"
    DEPTHWISE = 2, 1, Trait.INTEGERS, "windows parts"
    MAX_POOL = 3, 1, Trait.INTEGERS, "windows rounds_up parts"
    MIX = 4, 1, Trait.INTEGERS, "like factor part_count parts"
    LINEAR = 5, 2, Trait.SPANS | Trait.DENSE, "input addend arithmetic weights"
    NORM = 6, 2, Trait.SPANS, "input mode epsilon weights bias"
    SLICE = 7, 2, Trait.SPANS, "input first_channel"
    OFFSET = 8, 2, Trait.SPANS, "input pixels weights"
    CLIPPED_DEPTHWISE = 9, 2, Trait.SPANS | Trait.READS_WHOLE_MAP, "input side weights bias"
    ATTENTION = 10, 2, Trait.WHOLE_MAPS | Trait.GAPLESS, "input heads weights"
    AVERAGE = 11, 2, Trait.WHOLE_MAPS, "input"

    def __init__(self, code: int, version: int, traits: Trait, fields: str) -> None:
        self.code, self.version, self.traits, self.fields = code, version, traits, fields.split()


class Type(IntEnum):
    BYTE = 0
    SHORT = 1
    FLOAT = 2


class Activation(IntEnum):
    NONE = 0
    CLAMP = 1  # to [0, alpha]
    LEAKY = 2  # negative values times alpha
    GELU = 3


class NormMode(IntEnum):
    PLAIN = 0
    STANDARDIZE = 1  # layer norm
    PEAK = 2  # each pixel is divided by its largest magnitude, which goes with it
