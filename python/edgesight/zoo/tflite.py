"""Finds and reads .tflite files: published ones, which a manifest names, and exported ones.

An export is a plain .tflite file with a ZIP archive after it. docs/litert.md has the format.
"""

from __future__ import annotations

import hashlib
import io
import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgesight import _core
from edgesight.backends import check_kind, is_tflite
from edgesight.core.errors import ModelError
from edgesight.core.manifest import AnyManifest, Manifest, read_manifest
from edgesight.zoo.catalog import find_manifest, manifest_paths
from edgesight.zoo.damage import describe_damage
from edgesight.zoo.weights import matches, read_weights

FORMAT = 1
_NOTES, _DESCRIPTION = "edgesight.json", "edgesight.esb"
_LARGEST_MEMBER = 1 << 20


@dataclass(frozen=True)
class Published:
    manifest: Manifest
    content: bytes
    kind = "face"

    @property
    def name(self) -> str:
        return self.manifest.name


@dataclass(frozen=True)
class Export:
    name: str
    kind: str
    content: bytes
    description: bytes  # a bundle with no network
    channels_last: list[bool]
    original_sha256: str

    def as_maps(self, outputs: list[Any]) -> list[Any]:
        if self.kind == "ear":
            return [outputs[0].reshape(1, -1, 1, 1)]
        pairs = zip(outputs, self.channels_last, strict=True)
        return [x.transpose(0, 3, 1, 2) if last else x for x, last in pairs]


def tflite_form(manifest: AnyManifest) -> Manifest | None:
    """The manifest with the weights and outputs of its published .tflite file, if it has one."""
    if not isinstance(manifest, Manifest) or not manifest.tflite:
        return None
    return replace(manifest, weights=manifest.tflite.weights, outputs=manifest.tflite.outputs)


def require_tflite_form(manifest: AnyManifest) -> Manifest:
    if form := tflite_form(manifest):
        return form
    raise ModelError(
        f"{manifest.name} has no published .tflite file; make one with `edgesight export`, and "
        "pass its path as the model"
    )


def original_of(source: str) -> str | None:
    """The known model that a .tflite file was made from, if its weights are still the same."""
    file = open_tflite(source)
    if isinstance(file, Published):
        return file.name
    with suppress(ModelError):
        stated = find_manifest(file.name).weights.sha256
        return file.name if (stated or "").lower() == file.original_sha256 else None
    return None


def open_tflite(source: str | bytes, kind: str | None = None) -> Published | Export:
    """A manifest that is not of `kind` is refused before its weights are sought."""
    if isinstance(source, str) and not is_tflite(source):
        manifest = find_manifest(source)
        check_kind(manifest.name, manifest.kind, kind or manifest.kind)
        form = require_tflite_form(manifest)
        return Published(form, read_weights(form)[1])
    try:
        file = _recognise(source if isinstance(source, bytes) else Path(source).read_bytes())
    except (OSError, ModelError) as error:
        where = "the .tflite model" if isinstance(source, bytes) else source
        raise ModelError(f"{where}: {getattr(error, 'strerror', error)}") from error
    check_kind(file.name, file.kind, kind or file.kind)
    return file


def write_export(
    network: bytes, description: bytes, channels_last: list[bool], original_sha256: str
) -> bytes:
    notes = {
        "format": FORMAT,
        "network_bytes": len(network),
        "network_sha256": hashlib.sha256(network).hexdigest(),
        "channels_last": channels_last,
        "original_sha256": original_sha256,
    }
    file = io.BytesIO(network)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_NOTES), json.dumps(notes))
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), description)
    return file.getvalue()


def _recognise(content: bytes) -> Published | Export:
    if not is_tflite(content):
        raise ModelError(describe_damage(content) or "this is not a .tflite file")
    with suppress(zipfile.BadZipFile):
        archive = zipfile.ZipFile(io.BytesIO(content))
        if _NOTES in archive.namelist():
            return _read_export(content, archive)
    for path in manifest_paths().values():
        with suppress(ModelError):
            if (form := tflite_form(read_manifest(path))) and matches(form, content):
                return Published(form, content)
    raise ModelError(
        "it is cut short, or it is neither from `edgesight export` nor a known model's; another "
        "file needs a manifest, as docs/litert.md shows"
    )


def _read_export(content: bytes, archive: zipfile.ZipFile) -> Export:
    try:
        notes = json.loads(archive.open(_NOTES).read(_LARGEST_MEMBER))
        if notes["format"] > FORMAT:
            raise ModelError(f"its format is version {notes['format']}; upgrade edgesight")
        digest = hashlib.sha256(memoryview(content)[: notes["network_bytes"]]).hexdigest()
        if digest != notes["network_sha256"]:
            raise ValueError("the network does not match its SHA-256")
        description = archive.open(_DESCRIPTION).read(_LARGEST_MEMBER)
        layout, original = list(notes["channels_last"]), notes["original_sha256"]
    except ModelError:
        raise
    except Exception as error:  # a damaged archive raises anything
        raise ModelError(f"it is damaged ({error}); export it again") from error
    model = _core.Model(description, 0)
    return Export(model.name, model.kind, content, description, layout, original)
