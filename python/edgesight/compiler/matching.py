"""Writes a manifest's matching data, which csrc/pipeline/embed/match_spec.cpp reads."""

from __future__ import annotations

from base64 import b64decode

from edgesight.compiler.emit import wire
from edgesight.core.manifest import Matching


def matching_section(matching: Matching) -> bytes:
    chunks = [wire.reals(matching.offset, *matching.likeness, *matching.doubt, *matching.blur)]
    chunks.append(wire.integers(matching.blur_decoys, len(matching.nuisance)))
    chunks += [wire.blob(b64decode(direction)) for direction in matching.nuisance]
    chunks.append(wire.integers(len(matching.decoys)))
    for limit, direction in zip(matching.decoy_limits, matching.decoys, strict=True):
        chunks += [wire.reals(limit), wire.blob(b64decode(direction))]
    return b"".join(chunks)
