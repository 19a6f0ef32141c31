"""The detector that comes inside the package. Its packed form loads with numpy alone."""

from __future__ import annotations

from contextlib import suppress
from importlib.util import find_spec

from edgesight._core import Precision, has_fast_integers
from edgesight.core.references import BUNDLE_SUFFIX, Form, ModelReference
from edgesight.zoo import ZOO_FOLDER

NAME = "nano"


def is_named(model: ModelReference) -> bool:
    """A user's own model of that name comes first."""
    if model != (Form.NAME, NAME):
        return False
    from edgesight.zoo.locations import added_models_folder

    with suppress(ImportError, PermissionError):  # a phone or a service has no added models
        return not (added_models_folder() / NAME).exists()
    return True


def find_file(natively: bool, precision: Precision) -> ModelReference:
    """The int8 bundle, or the manifest from which the other forms are made."""
    if precision == Precision.AUTO and not has_fast_integers() and find_spec("onnx"):
        precision = Precision.FP32
    suffix = BUNDLE_SUFFIX if natively and precision != Precision.FP32 else ".toml"
    return ModelReference.of(f"{ZOO_FOLDER}/{NAME}{suffix}")
