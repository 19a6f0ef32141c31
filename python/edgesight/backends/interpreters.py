"""Runs a .tflite network at any size and from any thread, on whichever runtime is installed."""

from __future__ import annotations

import ctypes
from collections import deque
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from edgesight.backends import DELEGATE_PREFIX
from edgesight.backends.per_process import PerProcess
from edgesight.core.errors import DeviceError, ModelError, import_optional
from edgesight.core.workers import ObjectPool

_RECENT_PASSES = 32
_MOST_SIZES = 6


def runtime_package() -> str:
    older = not find_spec("ai_edge_litert") and find_spec("tflite_runtime")
    return "tflite_runtime" if older else "ai_edge_litert"


def _release(package: str) -> tuple[int, ...]:
    return tuple(map(int, import_module(package).__version__.split(".")[:2]))


def import_litert() -> Any:
    package = runtime_package()
    runtime = import_optional(f"{package}.interpreter", "litert")
    # Before 2.18 it imports beside numpy 2, and then fails obscurely at the first model.
    if package == "tflite_runtime" and _release("numpy") >= (2,) and _release(package) < (2, 18):
        raise DeviceError(
            "tflite_runtime was built for numpy 1; install that, or edgesight's [litert] extra"
        )
    return runtime


class TfliteNetwork:
    """Planes in, the file's outputs out. `name` is for messages."""

    def __init__(self, name: str, content: bytes, device: str, threads: int) -> None:
        self._runtime = import_litert()
        self._name, self._content, self._device, self._threads = name, content, device, threads
        self._interpreters = PerProcess(lambda: ObjectPool(_Sizes))
        try:
            interpreter = self._runtime.Interpreter(model_content=content)
        except ValueError as error:
            raise ModelError(f"{name}: LiteRT cannot read it: {error}") from error
        outputs = interpreter.get_output_details()
        self.outputs = [x["name"] for x in outputs]
        inputs = interpreter.get_input_details()
        sides = inputs[0]["shape_signature"].tolist() if len(inputs) == 1 else []
        if sides[3:] != [3]:
            raise ModelError(f"{name} must take one image of shape (1, height, width, 3)")
        self._input, *self._outputs = (_Numbers(name, x) for x in inputs + outputs)
        self.fixed_size = (sides[2], sides[1]) if min(sides[1:3]) > 0 else None

    def __call__(self, planes: Any) -> list[Any]:
        try:
            return self._interpreters.get().call(self._run, planes)
        except DeviceError:
            raise
        except (RuntimeError, ValueError) as error:
            size = f"{planes.shape[3]}x{planes.shape[2]}"
            if self._device == "cpu":
                raise ModelError(f"{self._name}: LiteRT failed at {size}: {error}") from error
            raise DeviceError(
                f"{self._device} cannot run {self._name} at {size}; many delegates need a file of "
                f"fixed size, which `edgesight export --size` makes. {error}".strip()
            ) from error

    def _run(self, sizes: _Sizes, planes: Any) -> list[Any]:
        interpreter, image, outputs = sizes.get(planes.shape[2:], self._prepare)
        for channel, plane in enumerate(self._input.encode(planes[0])):  # faster than a transpose
            interpreter.tensor(image)()[0, :, :, channel] = plane
        interpreter.invoke()
        return [
            numbers.decode(interpreter.get_tensor(index))
            for numbers, index in zip(self._outputs, outputs, strict=True)
        ]

    def _prepare(self, height: int, width: int) -> tuple[Any, int, list[int]]:
        interpreter = self._runtime.Interpreter(
            model_content=self._content, num_threads=self._threads
        )
        image = interpreter.get_input_details()[0]["index"]
        interpreter.resize_tensor_input(image, (1, height, width, 3))
        if self._device != "cpu":
            self._delegate(interpreter)
        interpreter.allocate_tensors()
        return interpreter, image, [x["index"] for x in interpreter.get_output_details()]

    def _delegate(self, interpreter: Any) -> None:
        """LiteRT's public way comes before resizing, and would show the delegate a 1x1 image."""
        delegate = self._load_delegate()
        interpreter._delegates.append(delegate)
        interpreter._interpreter.ModifyGraphWithDelegate(delegate._get_native_delegate_pointer())
        # What a delegate declines runs on the CPU, whose own delegate joins only at allocation.
        if all(x["op_name"] != "DELEGATE" for x in interpreter._get_ops_details()):
            raise DeviceError(f"{self._device} accepts none of the operators of {self._name}")

    def _load_delegate(self) -> Any:
        library, *options = self._device.removeprefix(DELEGATE_PREFIX).split(",")
        try:
            # LiteRT's wrapper would report a missing library a second time, as it is freed.
            ctypes.CDLL(library).tflite_plugin_create_delegate  # noqa: B018
            return self._runtime.load_delegate(library, dict(x.split("=", 1) for x in options))
        except (OSError, AttributeError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise DeviceError(f"the delegate {library} cannot be loaded: {cause}") from error


class _Numbers:
    """How a tensor stores real numbers: as floats, or as (integer - zero) * scale."""

    def __init__(self, name: str, details: dict[str, Any]) -> None:
        self._type = np.dtype(details["dtype"])
        stated = details["quantization_parameters"]
        if self._type.kind not in "fiu" or len(stated["scales"]) > 1:
            raise ModelError(f"{name}: {details['name']} must hold floats, or have one scale")
        scale, self._zero = details["quantization"]
        self._scale = scale or 1.0

    def encode(self, values: Any) -> Any:
        if self._type.kind == "f":
            return values
        limits = np.iinfo(self._type)
        return np.rint(values / self._scale + self._zero).clip(limits.min, limits.max)

    def decode(self, stored: Any) -> Any:
        values = stored.astype(np.float32, copy=False)
        return values if self._type.kind == "f" else (values - self._zero) * self._scale


class _Sizes:
    """One caller's interpreters: a frame takes a few sizes, and resizing is slow."""

    def __init__(self) -> None:
        self._prepared: dict[tuple[int, int], Any] = {}
        self._recent: deque[tuple[int, int]] = deque(maxlen=_RECENT_PASSES)

    def get(self, size: tuple[int, int], prepare: Any) -> Any:
        self._recent.appendleft(size)
        wanted = list(dict.fromkeys(self._recent))[:_MOST_SIZES]
        self._prepared = {x: self._prepared[x] for x in wanted if x in self._prepared}
        if size not in self._prepared:
            self._prepared[size] = prepare(*size)
        return self._prepared[size]
