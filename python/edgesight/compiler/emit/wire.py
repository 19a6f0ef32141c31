"""A bundle's container and the values in it, all little-endian."""

import struct
import zlib
from typing import Any

import numpy as np

MAGIC = b"\x89ESB\r\n\x1a\n"


def seal(sections: dict[bytes, bytes], version: int) -> bytes:
    """`version` is the oldest that will do, so that older releases open what they can."""
    body = b"".join(tag + blob(content) for tag, content in sections.items())
    return MAGIC + struct.pack("<III", version, len(body), zlib.crc32(body)) + body


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def reals(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


def blob(content: bytes) -> bytes:
    return struct.pack("<I", len(content)) + content


def array(values: Any, element: str) -> bytes:
    return blob(np.asarray(values).astype("<" + element).tobytes())
