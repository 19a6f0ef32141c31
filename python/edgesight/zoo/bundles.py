"""Keeps compiled bundles, so that only a model's first use pays for compiling it."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from edgesight._core import VERSION
from edgesight.core.errors import ModelError, require_onnx
from edgesight.core.files import write_whole
from edgesight.core.manifest import Manifest
from edgesight.zoo.locations import cache_folder
from edgesight.zoo.weights import read_weights


def _compiler_stamps() -> list[tuple[str, int, int]]:
    """Like Python's own cache, this trusts sizes and times, which are quicker to get than texts."""
    package, stamps = Path(__file__).parents[1], []
    for folder in ("core", "compiler", "zoo"):
        for parent, _, names in os.walk(package / folder):
            for path in (f"{parent}/{name}" for name in names if name.endswith(".py")):
                status = os.stat(path)  # noqa: PTH116 - pathlib is slower
                stamps.append((path, status.st_size, status.st_mtime_ns))
    return sorted(stamps)


def _fingerprint(manifest: Manifest) -> bytes:
    """Covers all that goes into a bundle, the compiler included."""
    files = [manifest.path]
    if manifest.weights.ranges:
        files.append(manifest.path.parent / manifest.weights.ranges)
    digest = hashlib.sha256(read_weights(manifest)[1])
    digest.update(ascii((VERSION, _compiler_stamps())).encode())
    for file in files:
        try:
            digest.update(file.read_bytes())
        except OSError as error:
            raise ModelError(f"{file}: {error.strerror}") from error
    return digest.digest()


def cached_bundle(manifest: Manifest) -> bytes:
    fingerprint = _fingerprint(manifest)
    origin = hashlib.sha256(bytes(manifest.path.absolute())).hexdigest()[:12]
    path = cache_folder() / "bundles" / f"{manifest.name}-{origin}"
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(fingerprint + stored[32:]).digest():
            return stored[32:]
    require_onnx(f"compiling {manifest.name}")
    from edgesight.compiler.build import compile_bundle
    from edgesight.zoo.graphs import open_source

    bundle = compile_bundle(open_source(manifest))
    with suppress(OSError):  # with nowhere to write, each start compiles again
        write_whole(path, hashlib.sha256(fingerprint + bundle).digest() + bundle)
    return bundle
