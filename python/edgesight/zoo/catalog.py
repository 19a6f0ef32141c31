"""The models that are known by name."""

from __future__ import annotations

from pathlib import Path

from edgesight.backends import is_path
from edgesight.core.errors import ModelError
from edgesight.core.manifest import AnyManifest, read_manifest
from edgesight.zoo.locations import added_models_folder, zoo_folder


def manifest_paths() -> dict[str, Path]:
    """The zoo's, then the user's. A user's model keeps its name if the zoo later takes it too."""
    zoo = {path.stem: path for path in sorted(zoo_folder().glob("*.toml"))}
    try:
        return zoo | {path.stem: path for path in sorted(added_models_folder().glob("*/*.toml"))}
    except PermissionError:  # a service may have no right to look into its home folder
        return zoo


def find_manifest(model: str) -> AnyManifest:
    if model.lower().endswith(".toml"):
        return read_manifest(Path(model))
    if is_path(model):
        raise ModelError(
            f"{model}: weights need a manifest that says how to feed and decode them; "
            "write one as docs/models.md shows, and pass that"
        )
    known = manifest_paths()
    if model not in known:
        raise ModelError(f"no model is named {model!r}; there are: {', '.join(known)}")
    return read_manifest(known[model])
