"""The models that are known by name."""

from __future__ import annotations

from pathlib import Path

from edgesight._core import Task
from edgesight.core.errors import ModelError
from edgesight.core.manifest import Manifest, read_manifest
from edgesight.core.references import Form, ModelLike, ModelReference, check_task
from edgesight.zoo.locations import added_models_folder, zoo_folder


def manifest_paths() -> dict[str, Path]:
    """The zoo's, then the user's. A user's model keeps its name if the zoo later takes it too."""
    zoo = {path.stem: path for path in sorted(zoo_folder().glob("*.toml"))}
    try:
        return zoo | {path.stem: path for path in sorted(added_models_folder().glob("*/*.toml"))}
    except PermissionError:  # a service may have no right to look into its home folder
        return zoo


def find_manifest(model: ModelLike, task: Task | None = None) -> Manifest:
    """A model for another task is refused, before its weights are sought."""
    manifest = read_manifest(_manifest_path(ModelReference.of(model)))
    check_task(manifest.name, manifest.task, task)
    return manifest


def _manifest_path(model: ModelReference) -> Path:
    if model.form is Form.MANIFEST:
        return Path(str(model))
    if model.form is not Form.NAME:
        raise ModelError(
            f"{model}: weights need a manifest that says how to feed and decode them; "
            "write one as docs/models.md shows, and pass that"
        )
    known = manifest_paths()
    if str(model) not in known:
        raise ModelError(f"no model is named {model.source!r}; there are: {', '.join(known)}")
    return known[str(model)]
