"""Writes bundles, as csrc/pipeline/model.cpp reads them. docs/bundles.md describes the format."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from edgesight.compiler import wire
from edgesight.compiler.heads import SQUASHES

if TYPE_CHECKING:
    from edgesight.compiler.ear_source import EarSource
    from edgesight.compiler.heads import Heads
    from edgesight.core.manifest import AnyManifest, Manifest

MAGIC = b"\x89ESB\r\n\x1a\n"


class DetectorSource(Protocol):
    manifest: Manifest
    fixed_size: tuple[int, int] | None


@dataclass(frozen=True)
class Normalization:
    """The network takes (pixel - mean) / std. Both are blue, green, red."""

    mean: Sequence[float]
    std: Sequence[float]


def stated_normalization(manifest: AnyManifest) -> Normalization:
    return Normalization(
        manifest.input.bgr(manifest.input.mean), manifest.input.bgr(manifest.input.std)
    )


def seal(sections: dict[bytes, bytes], version: int) -> bytes:
    """`version` is the oldest that will do, so that older releases open what they can."""
    body = b"".join(tag + wire.blob(content) for tag, content in sections.items())
    return MAGIC + struct.pack("<III", version, len(body), zlib.crc32(body)) + body


def write_bundle(
    source: DetectorSource,
    heads: Heads | None,
    programs: dict[bytes, bytes] | None = None,
    normalization: Normalization | None = None,
) -> bytes:
    sections = _common_sections(source, heads.classes if heads else [], normalization)
    if heads:
        sections[b"DETC"] = _detector_section(source.manifest, heads)
    return seal(sections | (programs or {}), 1)


def write_ear_bundle(
    source: EarSource,
    length: int,
    programs: dict[bytes, bytes] | None = None,
    normalization: Normalization | None = None,
) -> bytes:
    sections = _common_sections(source, [], normalization)
    curve = source.manifest.embedding.false_match_curve
    points = b"".join(struct.pack("<dd", *point) for point in curve)
    sections[b"EMBD"] = (
        wire.integers(length) + source.weights_id + wire.integers(len(curve)) + points
    )
    return seal(sections | (programs or {}), 2)


def _common_sections(
    source: DetectorSource | EarSource, classes: Sequence[str], normalization: Normalization | None
) -> dict[bytes, bytes]:
    manifest = source.manifest
    names = [wire.blob(name.encode(errors="replace")) for name in (manifest.name, *classes)]
    return {
        b"NAME": b"".join([names[0], wire.integers(len(classes)), *names[1:]]),
        b"INPT": _input_section(source, normalization or stated_normalization(manifest)),
    }


def _input_section(source: DetectorSource | EarSource, normalization: Normalization) -> bytes:
    stated = source.manifest.input
    pairs = zip(normalization.mean, normalization.std, strict=True)
    return wire.reals(*(value for pair in pairs for value in pair)) + wire.integers(
        stated.channels == "rgb",
        stated.align,
        stated.min_side,
        *(stated.size or source.fixed_size or (0, 0)),
        bool(stated.size),
        bool(source.fixed_size),
    )


def _detector_section(manifest: Manifest, heads: Heads) -> bytes:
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
