"""What the native matcher needs to know of a model. docs/matching.md explains the rule."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from edgesight import _core
from edgesight.core.errors import ModelError
from edgesight.zoo.locations import zoo_folder

if TYPE_CHECKING:
    from edgesight.tasks.recognizer import EarRecognizer

FALSE_MATCH_RATE = _core.FALSE_MATCH_RATE


def match_spec(recognizer: EarRecognizer) -> _core.MatchSpec:
    section = getattr(recognizer, "matching", b"") or _from_zoo(recognizer.weights_id)
    try:
        return _core.MatchSpec(recognizer.embedding_length, recognizer.false_match_curve, section)
    except ModelError as error:
        raise ModelError(
            f"{recognizer.name}: its embedding.matching does not suit it ({error})"
        ) from error


def _from_zoo(weights_id: str) -> bytes:
    """A bundle, export or manifest without matching data gets the zoo's for the same weights."""
    with suppress(ImportError):  # with numpy alone, Python 3.10 reads no TOML
        for path in zoo_folder().glob("*.toml"):
            if weights_id.encode() in path.read_bytes():
                from edgesight.compiler.matching import matching_section
                from edgesight.core.manifest import EmbeddingManifest, read_manifest

                manifest = read_manifest(path)
                if isinstance(manifest, EmbeddingManifest) and manifest.embedding.matching:
                    return matching_section(manifest.embedding.matching)
    return b""
