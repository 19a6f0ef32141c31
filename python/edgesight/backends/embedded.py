"""The detector that comes inside the package. Its packed form loads with numpy alone."""

from __future__ import annotations

from contextlib import suppress
from importlib.util import find_spec

from edgesight import _core
from edgesight.zoo.locations import added_models_folder, zoo_folder

NAME = "nano"


def is_named(source: str | bytes) -> bool:
    """A user's own model of that name comes first."""
    if not isinstance(source, str) or source != NAME:
        return False
    with suppress(ImportError, PermissionError):  # a phone or a service has no added models
        return not (added_models_folder() / NAME).exists()
    return True


def find_file(backend: str, precision: str) -> str:
    """The int8 bundle, or the manifest from which the other forms are made."""
    if precision == "auto" and not _core.has_fast_integers() and find_spec("onnx"):
        precision = "fp32"
    suffix = ".esb" if backend == "native" and precision != "fp32" else ".toml"
    return str(zoo_folder() / f"{NAME}{suffix}")
