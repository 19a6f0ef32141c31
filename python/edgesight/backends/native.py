"""The native engine. A packed model needs nothing but numpy."""

from __future__ import annotations

from edgesight import _core
from edgesight.backends import PRECISIONS, check_kind, is_bundle
from edgesight.core.errors import DeviceError, ModelError


def load(
    source: str | bytes, device: str, precision: str, threads: int, kind: str
) -> tuple[_core.Model, None]:
    if device != "cpu":
        raise DeviceError(f"the native engine runs on the CPU; {device} needs backend onnxruntime")
    model = open_model(source, precision, kind)
    check_kind(model.name, model.kind, kind)
    return model, None


def open_model(source: str | bytes, precision: str, kind: str | None = None) -> _core.Model:
    """A manifest that is not of `kind` is refused before its weights are sought."""
    if isinstance(source, bytes):
        return _core.Model(source, PRECISIONS.index(precision))
    if is_bundle(source):
        try:
            with open(source, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
                bundle = file.read()
        except OSError as error:
            raise ModelError(f"{source}: {error.strerror}") from error
    else:
        from edgesight.zoo.bundles import cached_bundle
        from edgesight.zoo.catalog import find_manifest

        manifest = find_manifest(source)
        check_kind(manifest.name, manifest.kind, kind or manifest.kind)
        bundle = cached_bundle(manifest)
    try:
        return _core.Model(bundle, PRECISIONS.index(precision))
    except ModelError as error:
        from edgesight.zoo.damage import describe_damage

        raise ModelError(f"{source}: {describe_damage(bundle) or error}") from None
