"""Runs a .tflite network at any size and from any thread, on whichever runtime is installed."""

from __future__ import annotations

import ctypes
import os
from collections import deque
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from weakref import WeakSet

from edgesight.backends import DELEGATE_PREFIX
from edgesight.core.errors import DeviceError, ModelError, import_optional
from edgesight.core.workers import Lender

_RECENT_PASSES = 32
_MOST_SIZES = 6
_networks: WeakSet[Network] = WeakSet()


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


class Network:
    """Planes in, the file's outputs out. `name` is for messages."""

    def __init__(self, name: str, content: bytes, device: str, threads: int) -> None:
        self._runtime = import_litert()
        self._name, self._content, self._device, self._threads = name, content, device, threads
        self._interpreters = Lender(_Sizes)
        _networks.add(self)
        try:
            interpreter = self._runtime.Interpreter(model_content=content)
        except ValueError as error:
            raise ModelError(f"{name}: LiteRT cannot read it: {error}") from error
        self.outputs = [x["name"] for x in interpreter.get_output_details()]
        inputs = interpreter.get_input_details()
        sides = inputs[0]["shape_signature"].tolist() if len(inputs) == 1 else []
        if sides[3:] != [3] or inputs[0]["dtype"].__name__ != "float32":
            raise ModelError(f"{name} must take one float32 image of shape (1, height, width, 3)")
        self.fixed_size = (sides[2], sides[1]) if min(sides[1:3]) > 0 else None

    def __call__(self, planes: Any) -> list[Any]:
        try:
            return self._interpreters.call(self._run, planes)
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
        for channel, plane in enumerate(planes[0]):  # several times as fast as one transpose
            interpreter.tensor(image)()[0, :, :, channel] = plane
        interpreter.invoke()
        return list(map(interpreter.get_tensor, outputs))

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


def _abandon_interpreters() -> None:
    """A forked child lacks their threads, and would wait for them to run or even to free one."""
    for network in _networks:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(network._interpreters))
        network._interpreters = Lender(_Sizes)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_interpreters)
