"""Writes a scheduled network, in one precision, as the readers in csrc/engine/ops take it."""

from collections.abc import Callable, Iterator

import numpy as np

from edgesight.compiler.emit import wire
from edgesight.compiler.ir.graph import Layer
from edgesight.compiler.ir.operators import Op, Trait, Type
from edgesight.compiler.passes.schedule import Schedule
from edgesight.compiler.quantize.encoding import Encoding

_FLOAT_BLOCK = {"bias": "f4", "alpha": "f4"}
_INTEGER_BLOCK = {"wide_bias": "i4", "shift": "i4"}
_INTEGER_BLOCK |= dict.fromkeys(("bias", "alpha", "zero_offset", "multiplier"), "i2")
_LINEAR_BLOCK = {"start": "i4", "shift": "i4", "scale": "f4", "bias": "f4"}
_LINEAR_BLOCK |= dict.fromkeys(("gain", "multiplier", "zero"), "i2")


def write_program(plan: Schedule, encodings: dict[Layer, Encoding]) -> bytes:
    index: dict[Layer | None, int] = {layer: i for i, layer in enumerate(plan.layers)}
    chunks = [wire.integers(len(plan.layers))]
    for layer in plan.layers:
        encoding = encodings[layer]
        flags = (layer in plan.streamed, layer in plan.deferred)
        chunks.append(wire.integers(layer.op.code, layer.type, encoding.activation, *flags))
        chunks += _fields(layer, encoding, index.__getitem__)
        if layer.type == Type.BYTE:
            chunks.append(wire.array(np.floor(encoding.zero + 0.5), "u1"))
    chunks.append(wire.integers(len(plan.outputs)))
    for output in plan.outputs:
        chunks += [wire.integers(index[output]), wire.array(encodings[output].scale, "f4")]
    return b"".join(chunks)


def _fields(
    layer: Layer, encoding: Encoding, index: Callable[[Layer | None], int]
) -> Iterator[bytes]:
    for name in layer.op.fields:
        match name:
            case "input" | "like":
                yield wire.integers(index(getattr(layer, name)))
            case "addend":
                yield wire.integers(index(layer.terms[1].input) if layer.terms[1:] else -1)
            case "channels":
                yield wire.integers(layer.channels)
            case "windows":
                yield wire.integers(*layer.windows[0], *layer.windows[1])
            case "weights":
                yield wire.array(encoding.weights[0], _weight_type(layer))
            case "bias":
                yield wire.array(encoding.constants["bias"], "f4")
            case "arithmetic":
                yield wire.integers(encoding.run, encoding.fraction_bits)
                yield _constants(encoding, _LINEAR_BLOCK, slice(None))
            case "part_count":
                yield wire.integers(len(layer.parts))
            case "parts":
                yield from _parts(layer, encoding, index)
            case _:
                value = layer.options[name]
                yield wire.integers(value) if isinstance(value, int) else wire.reals(value)


def _parts(layer: Layer, encoding: Encoding, index: Callable[[Layer], int]) -> Iterator[bytes]:
    block = _FLOAT_BLOCK if layer.type == Type.FLOAT else _INTEGER_BLOCK
    weights = iter(encoding.weights)
    for part, channels in zip(layer.parts, layer.part_channels(), strict=True):
        yield wire.integers(channels.stop - channels.start) + _constants(encoding, block, channels)
        yield wire.integers(len(part))
        for term in part:
            yield wire.integers(index(term.input), term.upsampled)
            if layer.op == Op.CONV:
                yield wire.integers(encoding.run)
            if term.weights.size:
                yield wire.array(next(weights), _weight_type(layer))


def _constants(encoding: Encoding, block: dict[str, str], channels: slice) -> bytes:
    return b"".join(wire.array(encoding.constants.get(x, [])[channels], block[x]) for x in block)


def _weight_type(layer: Layer) -> str:
    if layer.has(Trait.DENSE) and layer.input.type == Type.BYTE:
        return "i1"
    return "i2" if layer.has(Trait.INTEGERS) and layer.type != Type.FLOAT else "f4"
