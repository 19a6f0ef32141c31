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
from typing import Any

from edgesight import _core
from edgesight.core.errors import ModelError
from edgesight.core.manifest import DetectorManifest, Manifest, read_manifest
from edgesight.core.references import Form, ModelReference, check_task
from edgesight.zoo.catalog import find_manifest, manifest_paths
from edgesight.zoo.damage import describe_damage
from edgesight.zoo.weights import matches, read_weights

FORMAT = 1
_NOTES, _DESCRIPTION = "edgesight.json", "edgesight.esb"
_LARGEST_MEMBER = 1 << 20


@dataclass(frozen=True)
class Published:
    manifest: DetectorManifest
    content: bytes
    task = _core.Task.BOXES

    @property
    def name(self) -> str:
        return self.manifest.name


@dataclass(frozen=True)
class Export:
    model: _core.Model  # with no network
    content: bytes
    channels_last: list[bool]
    original_sha256: str

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def task(self) -> _core.Task:
        return self.model.task

    def as_maps(self, outputs: list[Any]) -> list[Any]:
        if self.task == _core.Task.EMBEDDING:
            return [outputs[0].reshape(1, -1, 1, 1)]
        pairs = zip(outputs, self.channels_last, strict=True)
        return [x.transpose(0, 3, 1, 2) if last else x for x, last in pairs]


def tflite_form(manifest: Manifest) -> DetectorManifest | None:
    """The manifest with the weights and outputs of its published .tflite file, if it has one."""
    if not isinstance(manifest, DetectorManifest) or not manifest.tflite:
        return None
    return replace(manifest, weights=manifest.tflite.weights, outputs=manifest.tflite.outputs)


def require_tflite_form(manifest: Manifest) -> DetectorManifest:
    if form := tflite_form(manifest):
        return form
    raise ModelError(
        f"{manifest.name} has no published .tflite file; make one with `edgesight export`, and "
        "pass its path as the model"
    )


def original_of(model: ModelReference) -> str | None:
    """The known model that a .tflite file was made from, if its weights are still the same."""
    file = open_tflite(model)
    if isinstance(file, Published):
        return file.name
    with suppress(ModelError):
        stated = find_manifest(file.name).weights.sha256
        return file.name if (stated or "").lower() == file.original_sha256 else None
    return None


def open_tflite(model: ModelReference, task: _core.Task | None = None) -> Published | Export:
    if not model.is_packed:
        form = require_tflite_form(find_manifest(model, task))
        return Published(form, read_weights(form)[1])
    content = model.read()
    try:
        file = _recognise(content)
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from error
    check_task(file.name, file.task, task)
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
    if ModelReference.of(content).form is not Form.TFLITE:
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
    return Export(_core.Model(description, _core.Precision.AUTO), content, layout, original)
