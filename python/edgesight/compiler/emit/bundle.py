"""The container around a bundle's sections."""

from __future__ import annotations

import struct
import zlib

from edgesight.compiler.emit import wire

MAGIC = b"\x89ESB\r\n\x1a\n"


def seal(sections: dict[bytes, bytes], version: int) -> bytes:
    """`version` is the oldest that will do, so that older releases open what they can."""
    body = b"".join(tag + wire.blob(content) for tag, content in sections.items())
    return MAGIC + struct.pack("<III", version, len(body), zlib.crc32(body)) + body
