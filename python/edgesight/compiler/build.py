"""The compiler's steps, in order."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import cached_property, partial

import numpy as np

from edgesight.compiler import wire
from edgesight.compiler.bundle import write_bundle
from edgesight.compiler.description import Description, Normalization, Vector
from edgesight.compiler.ear_importer import EarImporter
from edgesight.compiler.fusions import fused
from edgesight.compiler.graph import Layer, in_order
from edgesight.compiler.heads import Heads
from edgesight.compiler.importer import Importer
from edgesight.compiler.lowering import lower
from edgesight.compiler.mixed import assign_types, encode_mixed
from edgesight.compiler.program import encode_floats, write_program
from edgesight.compiler.quantize import encode_integers
from edgesight.compiler.ranges import Ranges, read_ranges
from edgesight.compiler.regroup import regroup_heads
from edgesight.compiler.schedule import schedule
from edgesight.compiler.source import SourceModel
from edgesight.compiler.widths import assign_widths
from edgesight.core.errors import ModelError
from edgesight.core.manifest import EmbeddingManifest, Manifest, naming


class BaseNetwork(ABC):
    """A model in the engine's terms, from which bundles are written."""

    source: SourceModel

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
        digest = hashlib.sha256(self.source.weights)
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

    def _bundle_of(self, reading: Heads | Vector | None, programs: dict[bytes, bytes]) -> bytes:
        manifest, size = self.source.manifest, self.source.fixed_size
        return write_bundle(Description(manifest, size, reading, self.normalization), programs)

    @abstractmethod
    def _program(self, integers: bool) -> bytes: ...

    @abstractmethod
    def _sealed(self, programs: dict[bytes, bytes]) -> bytes: ...


class Network(BaseNetwork):
    """A face detector."""

    def __init__(self, source: SourceModel) -> None:
        self.source = source
        manifest = source.manifest
        with naming(manifest):
            imported = Importer(source.body, source.probe_size, manifest.input.channels == "rgb")
            self.outputs: list[Layer] = imported.outputs
            super().__init__(imported, in_order(self.outputs))
        heads = source.describe([(1, x.channels, *x.size) for x in self.outputs]).reading
        assert isinstance(heads, Heads)
        self.heads = heads

    def feature_bundle(self, layers: list[Layer]) -> bytes:
        """A bundle whose outputs are these layers, in int8 if the manifest has ranges."""
        eager = range(len(layers))
        ranges = stated_ranges(self.source.manifest)
        programs = self._programs(
            ranges, ["int8" if ranges else "fp32"], partial(self._write, layers, eager)
        )
        return self._bundle_of(None, programs)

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
        return self._bundle_of(heads, programs)


class EarNetwork(BaseNetwork):
    def __init__(self, source: SourceModel) -> None:
        self.source = source
        red_first = source.manifest.input.channels == "rgb"
        with naming(source.manifest):
            imported = EarImporter(fused(source.body), source.probe_size, red_first)
        view = imported.outputs[0]
        self._vector = source.describe([view.numbers.shape]).reading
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
        return self._bundle_of(self._vector, programs)


def open_network(source: SourceModel) -> BaseNetwork:
    if isinstance(source.manifest, EmbeddingManifest):
        return EarNetwork(source)
    return Network(source)


def float_program(outputs: list[Layer], eager: Collection[int]) -> bytes:
    plan = schedule(outputs, [outputs[i] for i in eager])
    return write_program(plan, encode_floats(plan.layers))


def integer_program(
    outputs: list[Layer], eager: Collection[int], normalization: Normalization
) -> bytes:
    outputs, narrow = assign_widths(outputs)
    plan = schedule(outputs, [outputs[i] for i in eager])
    return write_program(plan, encode_integers(plan.layers, narrow, normalization))


def _with_graphs_own(manifest: Manifest, imported: Importer) -> Normalization:
    """Adds the scaling that some graphs begin with to the manifest's."""
    stated, order = Normalization.stated_by(manifest), -1 if manifest.input.channels == "rgb" else 1
    std = np.divide(stated.std, imported.gain[::order])
    mean = np.subtract(stated.mean, imported.offset[::order] * std)
    if not (std > 0).all() or mean.min() < 0 or mean.max() > 255:
        raise ModelError("the native engine cannot fold the scaling of its input")
    return Normalization(mean.tolist(), std.tolist())


def stated_ranges(manifest: Manifest) -> Ranges | None:
    name = manifest.weights.ranges
    return read_ranges(manifest.path.parent / name) if name else None


def compile_bundle(source: SourceModel) -> bytes:
    return open_network(source).bundle(stated_ranges(source.manifest))
