"""Installs a user's model, or weights that were carried to a machine with no network."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path

from edgesight.core.errors import ModelError
from edgesight.core.files import write_whole
from edgesight.core.manifest import read_manifest
from edgesight.zoo.catalog import manifest_paths
from edgesight.zoo.damage import describe_damage
from edgesight.zoo.locations import added_models_folder
from edgesight.zoo.tflite import tflite_form
from edgesight.zoo.weights import cached_path, local_path, matches, read_weights


def add_weights(path: Path) -> str:
    """Returns the name of the model that they belong to."""
    content = path.read_bytes()
    for manifest in map(read_manifest, manifest_paths().values()):
        for form in filter(None, (manifest, tflite_form(manifest))):
            if matches(form, content):
                write_whole(cached_path(form), content)
                return manifest.name
    cause = "these are not the weights of a known model; add a manifest (.toml) that names them"
    raise ModelError(f"{path}: {describe_damage(content) or cause}")


def add_manifest(path: Path, load: Callable[[Path], object], replace: bool) -> str:
    """Copies the manifest with its files, once `load` has taken the model. Returns its name."""
    manifest = read_manifest(path)
    name, folder = manifest.name, added_models_folder() / manifest.name
    if not re.fullmatch(r"\w[\w-]*", name):
        raise ModelError(f"{path}: rename it; a model's name has only letters, digits, _ and -")
    if taken := manifest_paths().get(name):
        if taken.parent != folder:
            if dataclasses.replace(manifest, path=taken) == read_manifest(taken):  # a mere copy
                return add_weights(read_weights(manifest)[0])
            raise ModelError(f"{name} is a model of the zoo; rename {path}")
        if not replace:
            raise ModelError(f"{name} was added before; pass --replace to overwrite it")
    load(path)

    # LiteRT needs only the .tflite file, and the others need only the weights.
    forms = [x for x in (manifest, tflite_form(manifest)) if x and local_path(x)]
    files = {form.weights.file: read_weights(form)[1] for form in forms}
    if ranges := manifest.weights.ranges:
        files[ranges] = (path.parent / ranges).read_bytes()
    if outside := [x for x in files if Path(x).is_absolute() or ".." in Path(x).parts]:
        raise ModelError(f"{path}: to be added, {outside[0]} must lie in the manifest's folder")
    for relative, content in (files | {f"{name}.toml": path.read_bytes()}).items():
        write_whole(folder / relative, content)
    return name
