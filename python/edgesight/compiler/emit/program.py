"""Writes a scheduled network, in one precision, as the readers in csrc/engine/ops take it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from edgesight.compiler.emit import wire
from edgesight.compiler.ir.graph import Layer
from edgesight.compiler.ir.operators import Op, Trait, Type

_FLOAT_BLOCK = {"bias": "f4", "alpha": "f4"}
_INTEGER_BLOCK = {"wide_bias": "i4", "shift": "i4"}
_INTEGER_BLOCK |= dict.fromkeys(("bias", "alpha", "zero_offset", "multiplier"), "i2")
_LINEAR_BLOCK = {"start": "i4", "shift": "i4", "scale": "f4", "bias": "f4"}
_LINEAR_BLOCK |= dict.fromkeys(("gain", "multiplier", "zero"), "i2")


def program_version(layers: list[Layer]) -> int:
    """The first bundle version that can hold them."""
    links = [(x, y) for x, y in pairwise(layers) if x.streamed]
    mixes = any(x.has(Trait.SPANS) != y.has(Trait.SPANS) for x, y in links)
    defers = any(x.deferred and x.has(Trait.SPANS) for x in layers)
    return max(3 if mixes or defers else 1, *(x.op.version for x in layers))


def write_program(layers: list[Layer], outputs: list[Layer]) -> bytes:
    index: dict[Layer | None, int] = {layer: i for i, layer in enumerate(layers)}
    chunks = [wire.integers(len(layers))]
    for layer in layers:
        flags = layer.streamed, layer.deferred
        chunks.append(wire.integers(layer.op.code, layer.type, layer.encoding.activation, *flags))
        chunks += [_field(layer, name, index) for name in layer.op.fields]
        if layer.type == Type.BYTE:
            chunks.append(wire.array(np.floor(layer.encoding.zero + 0.5), "u1"))
    chunks.append(wire.integers(len(outputs)))
    chunks += [wire.integers(index[x]) + wire.array(x.encoding.scale, "f4") for x in outputs]
    return b"".join(chunks)


def _field(layer: Layer, name: str, index: dict[Layer | None, int]) -> bytes:
    encoding = layer.encoding
    match name:
        case "input":
            return wire.integers(index[layer.input], layer.channels)
        case "like":
            return wire.integers(index[layer.like])
        case "addend":
            return wire.integers(index[layer.terms[1].input] if layer.terms[1:] else -1)
        case "windows":
            return wire.integers(*layer.windows[0], *layer.windows[1])
        case "weights":
            return wire.array(encoding.weights[0], encoding.weight_type)
        case "bias":
            return wire.array(encoding.constants["bias"], "f4")
        case "arithmetic":
            constants = _constants(layer, _LINEAR_BLOCK, slice(None))
            return wire.integers(encoding.run, encoding.fraction_bits) + constants
        case "part_count":
            return wire.integers(len(layer.parts))
        case "parts":
            return b"".join(_parts(layer, index))
    value = layer.options[name]
    return wire.integers(value) if isinstance(value, int) else wire.reals(value)


def _parts(layer: Layer, index: dict[Layer | None, int]) -> Iterator[bytes]:
    block = _FLOAT_BLOCK if layer.type == Type.FLOAT else _INTEGER_BLOCK
    weights = iter(layer.encoding.weights)
    for part, channels in zip(layer.parts, layer.part_channels(), strict=True):
        yield wire.integers(channels.stop - channels.start) + _constants(layer, block, channels)
        yield wire.integers(len(part))
        for term in part:
            yield wire.integers(index[term.input], term.upsampled)
            if layer.op == Op.CONV:
                yield wire.integers(layer.encoding.run)
            if term.weights.size:
                yield wire.array(next(weights), layer.encoding.weight_type)


def _constants(layer: Layer, block: dict[str, str], channels: slice) -> bytes:
    given = layer.encoding.constants
    return b"".join(wire.array(given.get(name, [])[channels], block[name]) for name in block)
