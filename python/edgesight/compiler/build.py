"""The compiler's steps, in order."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from edgesight.compiler.emit import wire
from edgesight.compiler.emit.program import program_version, write_program
from edgesight.compiler.heads.columns import Heads
from edgesight.compiler.ir.graph import Layer, copied, in_order
from edgesight.compiler.onnx.importer import Importer
from edgesight.compiler.passes.lowering import lower_floats, mark_floats, separate_margins
from edgesight.compiler.passes.regroup import regroup_heads
from edgesight.compiler.passes.schedule import schedule
from edgesight.compiler.quantize.policy import assign_types
from edgesight.compiler.quantize.quantizer import encode
from edgesight.compiler.quantize.ranges import Ranges, stated_ranges
from edgesight.compiler.source import SourceModel
from edgesight.core.errors import ModelError
from edgesight.core.manifest import naming


class Compilation:
    """A model in the engine's terms, from which bundles are written."""

    def __init__(self, source: SourceModel) -> None:
        self.source, manifest = source, source.manifest
        with naming(manifest):
            imported = Importer(source.body, source.trial_sizes, manifest.input.channels == "rgb")
        described = source.describe(imported.shapes)
        with naming(manifest):
            self.normalization = imported.built.normalization(manifest.input)
            self.description = replace(described, normalization=self.normalization)
            self.outputs = imported.outputs()
            mark_floats(self.outputs)
            lower_floats(self.outputs, bool(source.fixed_size))
            self.layers = in_order(self.outputs)
            numbers = [term.weights for layer in self.layers for term in layer.terms]
            if not all(np.isfinite(x).all() for x in numbers + [x.bias for x in self.layers]):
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
        self,
        ranges: Ranges | None = None,
        forms: Collection[str] = ("fp32", "int8"),
        raw_outputs: list[Layer] | None = None,
    ) -> bytes:
        """The int8 form needs ranges. Any layers can be `raw_outputs`, in place of the model's."""
        with naming(self.source.manifest):
            if ranges:
                ranges.attach_to(self.layers, self.digest)
            outputs = raw_outputs or self.outputs
            reading = None if raw_outputs else self.description.reading
            eager: Collection[int] = range(len(outputs))
            if isinstance(reading, Heads):
                outputs, reading = regroup_heads(outputs, reading)
                eager = {column.map for column in reading.columns_of("scores", "quality")}
            description = replace(self.description, reading=reading)
            sections, versions = description.sections(), [description.version]
            tags = {b"FP32": b""} if "fp32" in forms else {}
            if ranges and "int8" in forms:
                tags[b"INT8"] = wire.integers(ranges.accurate)
            for tag, start in tags.items():
                ends = assign_types(copied(outputs)) if tag == b"INT8" else copied(outputs)
                separate_margins(ends)
                layers = schedule(ends, [ends[i] for i in eager])
                encode(layers, self.normalization)
                sections[tag] = start + write_program(layers, ends)
                versions.append(program_version(layers))
            return wire.seal(sections, max(versions))


def compile_bundle(source: SourceModel) -> bytes:
    return Compilation(source).bundle(stated_ranges(source.manifest))
