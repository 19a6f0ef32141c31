"""The native engine. A packed model needs nothing but numpy."""

from __future__ import annotations

from edgesight import _core
from edgesight.backends import PRECISIONS, is_bundle
from edgesight.errors import DeviceError, ModelError


def load(
    source: str | bytes, device: str, precision: str, threads: int
) -> tuple[_core.Model, None]:
    if device != "cpu":
        raise DeviceError(f"the native engine runs on the CPU; {device} needs backend onnxruntime")
    if isinstance(source, bytes):
        return _core.Model(source, PRECISIONS.index(precision)), None
    if is_bundle(source):
        try:
            with open(source, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
                bundle = file.read()
        except OSError as error:
            raise ModelError(f"{source}: {error.strerror}") from error
    else:
        from edgesight.zoo.bundles import cached_bundle
        from edgesight.zoo.catalog import find_manifest

        bundle = cached_bundle(find_manifest(source))
    try:
        return _core.Model(bundle, PRECISIONS.index(precision)), None
    except ModelError as error:
        from edgesight.zoo.damage import describe_damage

        raise ModelError(f"{source}: {describe_damage(bundle) or error}") from None
