"""The compiler's steps, in order."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from functools import cached_property

import numpy as np

from edgesight.compiler import wire
from edgesight.compiler.bundle import Normalization, stated_normalization, write_bundle
from edgesight.compiler.graph import Layer, in_order
from edgesight.compiler.importer import Importer
from edgesight.compiler.program import encode_floats, write_program
from edgesight.compiler.quantize import encode_integers
from edgesight.compiler.ranges import Ranges, read_ranges
from edgesight.compiler.regroup import regroup_heads
from edgesight.compiler.schedule import schedule
from edgesight.compiler.source import Source, naming, open_source
from edgesight.compiler.widths import assign_widths
from edgesight.errors import ModelError
from edgesight.zoo.manifest import AnyManifest, Manifest
from edgesight.zoo.weights import read_weights


class Network:
    """A model in the engine's terms, from which bundles are written."""

    def __init__(self, source: Source) -> None:
        self.source = source
        manifest = source.manifest
        with naming(manifest):
            imported = Importer(source.body, source.probe_size, manifest.input.channels == "rgb")
            self.normalization = _with_graphs_own(manifest, imported)
            self.outputs = imported.outputs
            self.layers = in_order(self.outputs)
            numbers = [term.weights for layer in self.layers for term in layer.terms]
            if not all(np.isfinite(x).all() for x in numbers + [x.bias for x in self.layers]):
                raise ModelError("some of its weights are NaN or infinite")
        self.heads = source.find_heads([(1, x.channels, *x.size) for x in self.outputs])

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
        if ranges:
            with naming(self.source.manifest):
                ranges.attach_to(self.layers, self.digest)
        outputs, heads = regroup_heads(self.outputs, self.heads)
        eager = sorted({column.map for column in heads.columns_of("scores", "quality")})
        programs = {}
        if "fp32" in forms:
            programs[b"FP32"] = float_program(outputs, eager)
        if "int8" in forms and ranges:
            with naming(self.source.manifest):
                program = integer_program(outputs, eager, self.normalization)
            programs[b"INT8"] = wire.integers(ranges.accurate) + program
        return write_bundle(self.source, heads, programs, self.normalization)

    def observing_bundle(self) -> bytes:
        """An fp32 bundle whose outputs are all its layers, less the image."""
        program = float_program(self.layers[1:], range(len(self.layers) - 1))
        return write_bundle(self.source, None, {b"FP32": program}, self.normalization)


def float_program(outputs: list[Layer], eager: Collection[int]) -> bytes:
    plan = schedule(outputs, [outputs[i] for i in eager])
    return write_program(plan, encode_floats(plan))


def integer_program(
    outputs: list[Layer], eager: Collection[int], normalization: Normalization
) -> bytes:
    outputs, narrow = assign_widths(outputs)
    plan = schedule(outputs, [outputs[i] for i in eager])
    return write_program(plan, encode_integers(plan.layers, narrow, normalization))


def _with_graphs_own(manifest: Manifest, imported: Importer) -> Normalization:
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
    return Network(open_source(manifest)).bundle(stated_ranges(manifest))
