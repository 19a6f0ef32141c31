"""Keeps compiled bundles, so that only a model's first use pays for compiling it."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from edgesight.core.errors import ModelError, require_onnx
from edgesight.core.files import write_whole
from edgesight.core.manifest import Manifest
from edgesight.zoo.locations import cache_folder
from edgesight.zoo.weights import read_weights


def _sources(folder: Path) -> list[Path]:
    """This takes a third of the time of `Path.rglob`."""
    found = ((parent, name) for parent, _, names in os.walk(folder) for name in names)
    return [Path(*parts) for parts in sorted(found) if parts[1].endswith(".py")]


def _fingerprint(manifest: Manifest) -> bytes:
    """Covers all that goes into a bundle, the compiler included."""
    package = Path(__file__).parents[1]
    files = [manifest.path, package / "core/anchors.py", package / "core/manifest.py"]
    files += _sources(package / "compiler") + _sources(package / "zoo")
    if manifest.weights.ranges:
        files.append(manifest.path.parent / manifest.weights.ranges)
    digest = hashlib.sha256(read_weights(manifest)[1])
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
