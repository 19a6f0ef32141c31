"""Runs a .tflite network in LiteRT, between the native preparation and decoding, with no onnx."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight import _core
from edgesight.backends import DELEGATE_PREFIX, is_bundle
from edgesight.backends.interpreters import Network, import_litert
from edgesight.compiler.anchor_lists import AnchorLists
from edgesight.core.errors import ArgumentError, DeviceError, ModelError
from edgesight.zoo.tflite import Export, open_tflite

if TYPE_CHECKING:
    from edgesight.backends import Infer

_PROBE_SIZE = (256, 256)


class _Infer:
    alone: _Infer

    def __init__(self, network: Network, as_maps: Callable[[list[Any]], list[Any]]) -> None:
        self._network, self._as_maps = network, as_maps

    def __call__(self, planes: Any) -> list[Any]:
        return self._as_maps(self._network(planes))


def load(
    source: str | bytes, device: str, precision: str, threads: int, kind: str
) -> tuple[_core.Model, Infer]:
    if precision == "int8":
        raise ArgumentError("LiteRT runs a file as it is; int8 needs the native back end")
    if device != "cpu" and not device.startswith(DELEGATE_PREFIX):
        raise DeviceError(
            f"{device} needs backend onnxruntime; LiteRT takes cpu or {DELEGATE_PREFIX}LIBRARY"
        )
    if is_bundle(source):
        raise ModelError("a bundle runs on the native back end only; see `edgesight export`")
    import_litert()  # before any download
    file = open_tflite(source, kind)
    network = Network(file.name, file.content, device, threads)
    # A delegate that is missing or fails must show now, not at the first frame.
    width, height = network.fixed_size or _PROBE_SIZE
    outputs = network(np.zeros((1, 3, height, width), np.float32))
    layout: Export | AnchorLists
    if isinstance(file, Export):
        layout = file
    else:
        shapes = {name: x.shape for name, x in zip(network.outputs, outputs, strict=True)}
        layout = AnchorLists(file.manifest, network.fixed_size, shapes)
    infer = _Infer(network, layout.as_maps)
    if threads > 1:
        infer.alone = _Infer(Network(file.name, file.content, device, 1), layout.as_maps)
    return _core.Model(layout.description, 0), infer
