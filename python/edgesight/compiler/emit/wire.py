"""The values that bundles are made of, all little-endian."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def reals(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


def blob(content: bytes) -> bytes:
    return struct.pack("<I", len(content)) + content


def array(values: Any, element: str) -> bytes:
    return blob(np.asarray(values).astype("<" + element).tobytes())
