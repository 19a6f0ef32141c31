"""Writing files so that a crash or a full disk leaves the old one in place."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edgesight.core.errors import ArgumentError


def protect_inputs(target: Path | None, inputs: Iterable[Path | None]) -> None:
    if target and target.exists() and any(x and x.exists() and x.samefile(target) for x in inputs):
        raise ArgumentError(f"{target} is an input, and would be overwritten")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".edgesight-{os.urandom(6).hex()}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
