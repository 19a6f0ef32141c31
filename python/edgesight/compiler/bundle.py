"""Seals a description and its programs into a bundle. docs/bundles.md describes the format."""

from __future__ import annotations

import struct
import zlib

from edgesight.compiler import wire
from edgesight.compiler.description import Description

MAGIC = b"\x89ESB\r\n\x1a\n"


def seal(sections: dict[bytes, bytes], version: int) -> bytes:
    """`version` is the oldest that will do, so that older releases open what they can."""
    body = b"".join(tag + wire.blob(content) for tag, content in sections.items())
    return MAGIC + struct.pack("<III", version, len(body), zlib.crc32(body)) + body


def write_bundle(description: Description, programs: dict[bytes, bytes]) -> bytes:
    sections = description.sections()
    return seal(sections | programs, 2 if b"EMBD" in sections else 1)
