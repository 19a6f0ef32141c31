"""Runs a model's network in onnxruntime, between the native preparation and decoding."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight import _core
from edgesight.backends import check_kind, is_bundle
from edgesight.compiler.bundle import write_bundle, write_ear_bundle
from edgesight.compiler.ear_source import EarSource
from edgesight.compiler.source import open_source
from edgesight.core.errors import ArgumentError, DeviceError, ModelError, import_optional
from edgesight.core.manifest import EarManifest
from edgesight.zoo.catalog import find_manifest

if TYPE_CHECKING:
    from edgesight.backends import Infer

_PROVIDERS = {
    "cpu": ["CPUExecutionProvider"],
    "cuda": ["CUDAExecutionProvider"],
    "tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider"],
}


def import_onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_optional("onnxruntime", "onnxruntime")


def load(
    source: str | bytes, device: str, precision: str, threads: int, kind: str
) -> tuple[_core.Model, Infer]:
    if precision == "int8":
        raise ArgumentError("onnxruntime runs a file as it is; int8 needs the native back end")
    if isinstance(source, bytes) or is_bundle(source):
        raise ModelError("a bundle runs on the native back end only; pass a name or a manifest")
    runtime = import_onnxruntime()
    provider = _PROVIDERS[device][0]
    if provider not in runtime.get_available_providers():
        raise DeviceError(
            f"device {device} needs {provider}, which this build of onnxruntime lacks; "
            "install onnxruntime-gpu in its place"
        )
    manifest = find_manifest(source)
    check_kind(manifest.name, manifest.kind, kind)
    network = EarSource(manifest) if isinstance(manifest, EarManifest) else open_source(manifest)
    session = _open_session(runtime, network.body.SerializeToString(), device, threads, source)

    def infer(planes: Any) -> Any:
        try:
            return session.run(None, {network.input_name: planes})
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(f"{source}: onnxruntime failed: {error}") from error

    width, height = network.probe_size
    maps = infer(np.zeros((1, 3, height, width), np.float32))
    if isinstance(network, EarSource):
        described = write_ear_bundle(network, network.embedding_length(maps[0].shape))
        return _core.Model(described, 0), lambda planes: [infer(planes)[0].reshape(1, -1, 1, 1)]
    heads = network.find_heads([output.shape for output in maps])
    return _core.Model(write_bundle(network, heads), 0), infer


def _open_session(runtime: Any, body: bytes, device: str, threads: int, name: str) -> Any:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = runtime.InferenceSession(body, options, _PROVIDERS[device], enable_fallback=0)
    except Exception as error:
        failure = ModelError if device == "cpu" else DeviceError
        raise failure(f"onnxruntime cannot load {name} on {device}: {error}") from error
    # A provider whose libraries are missing is dropped with no more than a log line.
    if session.get_providers()[0] != _PROVIDERS[device][0]:
        raise DeviceError(
            f"onnxruntime could not start {_PROVIDERS[device][0]}; "
            "check that the driver and the CUDA libraries match its version"
        )
    return session
