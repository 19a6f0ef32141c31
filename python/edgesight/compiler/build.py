"""The compiler's steps, in order."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import cached_property, partial

import numpy as np

from edgesight.compiler import wire
from edgesight.compiler.bundle import (
    Normalization,
    stated_normalization,
    write_bundle,
    write_ear_bundle,
)
from edgesight.compiler.ear_importer import EarImporter
from edgesight.compiler.ear_source import EarSource
from edgesight.compiler.fusions import fused
from edgesight.compiler.graph import Layer, in_order
from edgesight.compiler.importer import Importer
from edgesight.compiler.lowering import lower
from edgesight.compiler.mixed import assign_types, encode_mixed
from edgesight.compiler.program import encode_floats, write_program
from edgesight.compiler.quantize import encode_integers
from edgesight.compiler.ranges import Ranges, read_ranges
from edgesight.compiler.regroup import regroup_heads
from edgesight.compiler.schedule import schedule
from edgesight.compiler.source import Source, open_source
from edgesight.compiler.widths import assign_widths
from edgesight.core.errors import ModelError
from edgesight.core.manifest import AnyManifest, EarManifest, naming
from edgesight.zoo.weights import read_weights


class BaseNetwork(ABC):
    """A model in the engine's terms, from which bundles are written."""

    source: Source | EarSource

    def __init__(self, imported: Importer, layers: list[Layer]) -> None:
        self.normalization = _with_graphs_own(self.source.manifest, imported)
        self.layers = layers
        numbers = [term.weights for layer in layers for term in layer.terms]
        if not all(np.isfinite(x).all() for x in numbers + [x.bias for x in layers]):
            raise ModelError("some of its weights are NaN or infinite")

    @cached_property
    def digest(self) -> str:
        """Tells apart networks whose ranges would differ."""
        stated = self.source.manifest.input
        digest = hashlib.sha256(read_weights(self.source.manifest)[1])
        digest.update(wire.reals(*stated.bgr(stated.mean), *stated.bgr(stated.std)))
        digest.update(stated.channels.encode())
        return digest.hexdigest()

    def bundle(
        self, ranges: Ranges | None = None, forms: Collection[str] = ("fp32", "int8")
    ) -> bytes:
        """The int8 form is left out where there are no ranges."""
        with naming(self.source.manifest):
            return self._sealed(self._programs(ranges, forms, self._program))

    def _programs(
        self, ranges: Ranges | None, forms: Collection[str], write: Callable[[bool], bytes]
    ) -> dict[bytes, bytes]:
        programs = {b"FP32": write(False)} if "fp32" in forms else {}
        if ranges:
            ranges.attach_to(self.layers, self.digest)
            if "int8" in forms:
                programs[b"INT8"] = wire.integers(ranges.accurate) + write(True)
        return programs

    def observing_bundle(self) -> bytes:
        """An fp32 bundle whose outputs are all its layers, less the image."""
        return self._sealed({b"FP32": float_program(self.layers[1:], range(len(self.layers) - 1))})

    @abstractmethod
    def _program(self, integers: bool) -> bytes: ...

    @abstractmethod
    def _sealed(self, programs: dict[bytes, bytes]) -> bytes: ...


class Network(BaseNetwork):
    """A face detector."""

    source: Source

    def __init__(self, source: Source) -> None:
        self.source = source
        manifest = source.manifest
        with naming(manifest):
            imported = Importer(source.body, source.probe_size, manifest.input.channels == "rgb")
            self.outputs: list[Layer] = imported.outputs
            super().__init__(imported, in_order(self.outputs))
        self.heads = source.find_heads([(1, x.channels, *x.size) for x in self.outputs])

    def feature_bundle(self, layers: list[Layer]) -> bytes:
        """A bundle whose outputs are these layers, in int8 if the manifest has ranges."""
        eager = range(len(layers))
        ranges = stated_ranges(self.source.manifest)
        programs = self._programs(
            ranges, ["int8" if ranges else "fp32"], partial(self._write, layers, eager)
        )
        return write_bundle(self.source, None, programs, self.normalization)

    def _program(self, integers: bool) -> bytes:
        outputs, heads = regroup_heads(self.outputs, self.heads)
        eager = sorted({column.map for column in heads.columns_of("scores", "quality")})
        return self._write(outputs, eager, integers)

    def _write(self, outputs: list[Layer], eager: Collection[int], integers: bool) -> bytes:
        if integers:
            return integer_program(outputs, eager, self.normalization)
        return float_program(outputs, eager)

    def _sealed(self, programs: dict[bytes, bytes]) -> bytes:
        heads = regroup_heads(self.outputs, self.heads)[1]
        return write_bundle(self.source, heads, programs, self.normalization)


class EarNetwork(BaseNetwork):
    source: EarSource

    def __init__(self, source: EarSource) -> None:
        self.source = source
        red_first = source.manifest.input.channels == "rgb"
        with naming(source.manifest):
            imported = EarImporter(fused(source.body), source.fixed_size, red_first)
        view = imported.outputs[0]
        self._length = source.embedding_length(view.numbers.shape)
        with naming(source.manifest):
            whole = np.array_equal(view.numbers.ravel(), np.arange(view.layer.channels))
            if view.layer.size != (1, 1) or not whole:
                raise ModelError("the native engine needs its last map to be a single pixel")
            super().__init__(imported, lower(view.layer))

    def _program(self, integers: bool) -> bytes:
        if not integers:
            return float_program(self.layers[-1:], [0])
        output, narrow = assign_types(self.layers[-1])
        plan = schedule([output], [output])
        return write_program(plan, encode_mixed(plan.layers, narrow, self.normalization))

    def _sealed(self, programs: dict[bytes, bytes]) -> bytes:
        return write_ear_bundle(self.source, self._length, programs, self.normalization)


def open_network(manifest: AnyManifest) -> BaseNetwork:
    if isinstance(manifest, EarManifest):
        return EarNetwork(EarSource(manifest))
    return Network(open_source(manifest))


def float_program(outputs: list[Layer], eager: Collection[int]) -> bytes:
    plan = schedule(outputs, [outputs[i] for i in eager])
    return write_program(plan, encode_floats(plan.layers))


def integer_program(
    outputs: list[Layer], eager: Collection[int], normalization: Normalization
) -> bytes:
    outputs, narrow = assign_widths(outputs)
    plan = schedule(outputs, [outputs[i] for i in eager])
    return write_program(plan, encode_integers(plan.layers, narrow, normalization))


def _with_graphs_own(manifest: AnyManifest, imported: Importer) -> Normalization:
    """Adds the scaling that some graphs begin with to the manifest's."""
    stated, order = stated_normalization(manifest), -1 if manifest.input.channels == "rgb" else 1
    std = np.divide(stated.std, imported.gain[::order])
    mean = np.subtract(stated.mean, imported.offset[::order] * std)
    if not (std > 0).all() or mean.min() < 0 or mean.max() > 255:
        raise ModelError("the native engine cannot fold the scaling of its input")
    return Normalization(mean.tolist(), std.tolist())


def stated_ranges(manifest: AnyManifest) -> Ranges | None:
    name = manifest.weights.ranges
    return read_ranges(manifest.path.parent / name) if name else None


def compile_bundle(manifest: AnyManifest) -> bytes:
    return open_network(manifest).bundle(stated_ranges(manifest))
