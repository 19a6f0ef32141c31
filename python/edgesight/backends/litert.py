"""Runs a .tflite network in LiteRT, between the native preparation and decoding, with no onnx."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from edgesight import _core
from edgesight.backends import DELEGATE_PREFIX
from edgesight.backends.interface import Loaded, Request
from edgesight.backends.interpreters import TfliteNetwork, import_litert
from edgesight.compiler.anchor_lists import AnchorLists
from edgesight.core.errors import ArgumentError, DeviceError, ModelError
from edgesight.core.references import Form
from edgesight.zoo.tflite import Export, open_tflite

if TYPE_CHECKING:
    from edgesight.backends.interface import Infer

_PROBE_SIZE = (256, 256)


def load(request: Request) -> Loaded:
    device, threads = request.device, request.threads
    if request.precision == _core.Precision.INT8:
        raise ArgumentError("LiteRT runs a file as it is; int8 needs the native back end")
    if device != "cpu" and not device.startswith(DELEGATE_PREFIX):
        raise DeviceError(
            f"{device} needs backend onnxruntime; LiteRT takes cpu or {DELEGATE_PREFIX}LIBRARY"
        )
    if request.model.form is Form.BUNDLE:
        raise ModelError("a bundle runs on the native back end only; see `edgesight export`")
    import_litert()  # before any download
    file = open_tflite(request.model, request.task)
    network = TfliteNetwork(file.name, file.content, device, threads)
    # A delegate that is missing or fails must show now, not at the first frame.
    width, height = network.fixed_size or _PROBE_SIZE
    outputs = network(np.zeros((1, 3, height, width), np.float32))
    if isinstance(file, Export):
        described, as_maps = file.model, file.as_maps
    else:
        shapes = {name: x.shape for name, x in zip(network.outputs, outputs, strict=True)}
        lists = AnchorLists(file.manifest, network.fixed_size, shapes)
        described, as_maps = _core.Model.described_by(lists.description.sections()), lists.as_maps

    def infer_with(each: TfliteNetwork) -> Infer:
        return lambda planes: as_maps(each(planes))

    alone = TfliteNetwork(file.name, file.content, device, 1) if threads > 1 else network
    return Loaded(described, infer_with(network), infer_with(alone))
