"""Runs a model's network in onnxruntime, between the native preparation and decoding."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import numpy as np

from edgesight import _core
from edgesight.backends.interface import Loaded, Request
from edgesight.backends.per_process import PerProcess
from edgesight.core.errors import ArgumentError, DeviceError, ModelError, import_optional
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.graphs import open_source

_PROVIDERS = {
    "cpu": ["CPUExecutionProvider"],
    "cuda": ["CUDAExecutionProvider"],
    "tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider"],
}


def import_onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_optional("onnxruntime", "onnxruntime")


def load(request: Request) -> Loaded:
    model, device = request.model, request.device
    if request.precision == _core.Precision.INT8:
        raise ArgumentError("onnxruntime runs a file as it is; int8 needs the native back end")
    if model.is_packed:
        raise ModelError("a bundle runs on the native back end only; pass a name or a manifest")
    runtime = import_onnxruntime()
    provider = _PROVIDERS[device][0]
    if provider not in runtime.get_available_providers():
        raise DeviceError(
            f"device {device} needs {provider}, which this build of onnxruntime lacks; "
            "install onnxruntime-gpu in its place"
        )
    source = open_source(find_manifest(model, request.task))
    input_name, body = source.input_name, source.body.SerializeToString()
    session = PerProcess(partial(_open_session, runtime, body, device, request.threads, str(model)))

    def infer(planes: Any) -> Any:
        here = session.get()
        try:
            return here.run(None, {input_name: planes})
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(f"{model}: onnxruntime failed: {error}") from error

    width, height = source.probe_size
    shapes = [output.shape for output in infer(np.zeros((1, 3, height, width), np.float32))]
    described = _core.Model.described_by(source.describe(shapes).sections())
    if described.task == _core.Task.EMBEDDING:
        return Loaded(described, lambda planes: [infer(planes)[0].reshape(1, -1, 1, 1)])
    return Loaded(described, infer)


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
    session.disable_fallback()  # releases before 1.23 ignore the argument
    # A provider whose libraries are missing is dropped with no more than a log line.
    if session.get_providers()[0] != _PROVIDERS[device][0]:
        raise DeviceError(
            f"onnxruntime could not start {_PROVIDERS[device][0]}; "
            "check that the driver and the CUDA libraries match its version"
        )
    return session
