"""The native engine. A packed model needs nothing but numpy."""

from __future__ import annotations

from edgesight.backends.interface import Loaded, Request
from edgesight.core.errors import DeviceError
from edgesight.core.references import check_task
from edgesight.zoo.damage import open_bundle


def load(request: Request) -> Loaded:
    if request.device != "cpu":
        raise DeviceError(
            f"the native engine runs on the CPU; {request.device} needs backend onnxruntime"
        )
    if request.model.is_packed:
        bundle = request.model.read()
    else:
        from edgesight.zoo.bundles import cached_bundle
        from edgesight.zoo.catalog import find_manifest

        bundle = cached_bundle(find_manifest(request.model, request.task))
    model = open_bundle(request.model, bundle, request.precision)
    check_task(model.name, model.task, request.task)
    return Loaded(model)
