"""Loads a model for one back end.

A back end is a module with `load(source, device, precision, threads, kind)`, which returns the
native description of the model and, unless the native engine runs it, a function that does. That
function may have an attribute `alone`: its like on one thread, for frames that run side by side.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from edgesight.backends import embedded
from edgesight.core.errors import ArgumentError, DeviceError, ModelError, check_choice
from edgesight.core.workers import check_threads

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from edgesight import _core

    Infer = Callable[[NDArray[np.float32]], Sequence[NDArray[np.float32]]]

BACKENDS = ("native", "onnxruntime", "litert")
DEVICES = ("cpu", "cuda", "tensorrt")
DELEGATE_PREFIX = "delegate:"
PRECISIONS = ("auto", "fp32", "int8")
BUNDLE_SUFFIX = ".esb"
TFLITE_SUFFIX = ".tflite"
_KINDS = {"face": "a face detector", "ear": "an ear model"}
_USES = {"face": "Detector and `edgesight detect`", "ear": "EarRecognizer and `edgesight ear`"}


@dataclass(frozen=True)
class Runtime:
    model: _core.Model
    infer: Infer | None
    source: str | bytes | None
    backend: str
    device: str
    precision: str
    threads: int

    @property
    def infer_alone(self) -> Infer | None:
        return getattr(self.infer, "alone", self.infer)

    def __reduce__(self) -> tuple[Any, ...]:
        options = (self.backend, self.device, self.precision, self.threads, self.model.kind)
        return load, (self.source, *options)


def is_path(source: str) -> bool:
    """Zoo names have neither dots nor slashes."""
    return any(mark in source for mark in "./\\")


def is_tflite(source: str | bytes) -> bool:
    if isinstance(source, bytes):
        return source[4:8] == b"TFL3"
    return source.lower().endswith(TFLITE_SUFFIX)


def is_bundle(source: str | bytes) -> bool:
    if is_tflite(source):
        return False
    return isinstance(source, bytes) or (
        is_path(source) and not source.lower().endswith((".toml", ".onnx", ".pth"))
    )


def is_packed(source: str | bytes) -> bool:
    """Whether it is a file that has no ONNX graph."""
    return is_bundle(source) or is_tflite(source)


def kind_of(source: str | bytes) -> str:
    """Whether a name or a file is for a "face" or an "ear". Nothing is compiled."""
    if is_tflite(source):
        from edgesight.zoo.tflite import open_tflite

        return open_tflite(source).kind
    if is_bundle(source):
        from edgesight.backends import native

        return native.open_model(source, "auto").kind
    from edgesight.zoo.catalog import find_manifest

    return find_manifest(str(source)).kind


def loaded_version(backend: str) -> str | None:
    """That of the package that runs the back end, once a model is loaded."""
    packages = ("ai_edge_litert", "tflite_runtime") if backend == "litert" else (backend,)
    return next((sys.modules[x].__version__ for x in packages if x in sys.modules), None)


def check_kind(name: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise ModelError(
            f"{name} is {_KINDS[found]}, not {_KINDS[wanted]}; it is for {_USES[found]}"
        )


def check_device(device: str) -> str:
    if not isinstance(device, str) or not device.startswith(DELEGATE_PREFIX):
        check_choice("device", device, (*DEVICES, f"{DELEGATE_PREFIX}LIBRARY"))
        return device
    library, *options = device.removeprefix(DELEGATE_PREFIX).split(",")
    if not library or not all("=" in option for option in options):
        raise ArgumentError(
            f"a delegate is written {DELEGATE_PREFIX}LIBRARY,KEY=VALUE,..., not {device!r}"
        )
    return device


def load(
    model: str | os.PathLike[str] | bytes | None,
    backend: str,
    device: str,
    precision: str,
    threads: int,
    kind: str = "face",
) -> Runtime:
    check_choice("backend", backend, BACKENDS)
    if check_device(device).startswith(DELEGATE_PREFIX) and backend != "litert":
        raise DeviceError(f"a delegate needs backend litert, not {backend}")
    check_choice("precision", precision, PRECISIONS)
    threads = check_threads(threads)
    source: str | bytes | None
    if isinstance(model, (bytes, bytearray, memoryview)):
        source = bytes(model)
    elif model is None or (isinstance(model, str) and not is_path(model)):
        source = model
    else:
        source = os.path.abspath(model)  # noqa: PTH100 - pathlib is slow to import
    if source and is_tflite(source) and backend != "litert":
        raise ModelError(f"a {TFLITE_SUFFIX} file needs backend litert, not {backend}")
    module = importlib.import_module(f"{__name__}.{backend}")
    built_in = source is None or embedded.is_named(source)
    file = embedded.find_file(backend, precision) if built_in else source
    described, infer = module.load(file, device, precision, threads, kind)
    return Runtime(described, infer, source, backend, device, precision, threads)
