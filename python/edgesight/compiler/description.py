"""How a model is fed and how its outputs are read: all that the pipeline needs but the network.

csrc/pipeline/model.cpp reads the sections, and docs/bundles.md lists them.
"""

import struct
from dataclasses import dataclass

from edgesight.compiler.emit import wire
from edgesight.compiler.heads.columns import SQUASHES, Heads
from edgesight.compiler.ir.graph import Normalization
from edgesight.compiler.matching import matching_section
from edgesight.core.manifest import DetectorManifest, EmbeddingManifest, Manifest


@dataclass(frozen=True)
class Vector:
    """An output that is read as an embedding."""

    length: int
    weights_sha256: bytes


@dataclass(frozen=True)
class Description:
    manifest: Manifest
    fixed_size: tuple[int, int] | None
    reading: Heads | Vector | None  # None leaves the outputs raw
    normalization: Normalization | None = None  # where it is not the manifest's

    @property
    def version(self) -> int:
        """The first bundle version that can hold it."""
        if isinstance(self.reading, Vector) and isinstance(self.manifest, EmbeddingManifest):
            return 2 if self.manifest.embedding.false_match_curve else 3
        return 1

    def sections(self) -> dict[bytes, bytes]:
        classes = self.reading.classes if isinstance(self.reading, Heads) else []
        name, *labels = (
            wire.blob(x.encode(errors="replace")) for x in (self.manifest.name, *classes)
        )
        sections = {
            b"NAME": b"".join([name, wire.integers(len(labels)), *labels]),
            b"INPT": self._input_section(),
        }
        match self.manifest, self.reading:
            case DetectorManifest() as manifest, Heads() as heads:
                sections[b"DETC"] = _detector_section(manifest, heads)
                if manifest.faces.second_look:
                    sections[b"LOOK"] = wire.reals(manifest.faces.second_look)
            case EmbeddingManifest() as manifest, Vector() as vector:
                sections[b"EMBD"] = _embedding_section(manifest, vector)
                if matching := manifest.embedding.matching:
                    sections[b"MTCH"] = wire.blob(matching_section(matching))
        return sections

    def _input_section(self) -> bytes:
        stated = self.manifest.input
        means, deviations = self.normalization or map(stated.bgr, (stated.mean, stated.std))
        pairs = zip(means, deviations, strict=True)
        return wire.reals(*(value for pair in pairs for value in pair)) + wire.integers(
            stated.channels == "rgb",
            stated.align,
            stated.min_side,
            *(stated.size or self.fixed_size or (0, 0)),
            bool(stated.size),
            bool(self.fixed_size),
        )


def _embedding_section(manifest: EmbeddingManifest, vector: Vector) -> bytes:
    curve = manifest.embedding.false_match_curve
    points = b"".join(struct.pack("<dd", *point) for point in curve)
    return wire.integers(vector.length) + vector.weights_sha256 + wire.integers(len(curve)) + points


def _detector_section(manifest: DetectorManifest, heads: Heads) -> bytes:
    decoder, faces, limits = manifest.decoder, manifest.faces, manifest.thresholds
    first = heads.columns[0][0]
    chunks = [
        wire.integers(decoder.kind == "distances"),
        wire.reals(*decoder.gains),
        wire.integers(SQUASHES.index(heads.score_squash), len(first["quality"])),
        wire.integers(SQUASHES.index(heads.quality_squash), len(first["landmarks"]) // 2),
        wire.reals(limits.score, limits.nms, limits.eval_score, limits.eval_nms),
        wire.integers(faces.max_pixels, faces.coarse_side),
        wire.reals(faces.smallest, faces.largest),
        wire.integers(len(heads.columns)),
    ]
    for index, level in enumerate(heads.columns):
        chunks.append(wire.reals(0 if decoder.strides_from_grid else decoder.strides[index]))
        chunks.append(wire.integers(len(level)))
        for anchor, columns in zip(decoder.anchors(index), level, strict=True):
            chunks.append(wire.reals(*anchor))
            for field in ("scores", "quality", "boxes", "landmarks"):
                chunks += [wire.integers(*column) for column in columns[field]]
    return b"".join(chunks)
