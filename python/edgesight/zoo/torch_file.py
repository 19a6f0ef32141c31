"""Reads tensors from PyTorch's old checkpoint format, without PyTorch and without running code."""

from __future__ import annotations

import io
import math
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ELEMENTS = {"FloatStorage": "<f4", "LongStorage": "<i8"}


def _describe_tensor(storage: str, offset: int, shape: Any, strides: Any, *_: Any) -> Any:
    return storage, offset, shape, strides


class _TensorUnpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, elements: dict[str, str]) -> None:
        super().__init__(file)
        self._elements = elements

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return _describe_tensor
        if module == "torch" and name in _ELEMENTS:
            return _ELEMENTS[name]
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not a tensor")

    def persistent_load(self, reference: Any) -> str:
        _, element, key, *_ = reference
        self._elements[key] = element
        return str(key)


def read_tensors(content: bytes) -> dict[str, NDArray[Any]]:
    file, elements = io.BytesIO(content), dict[str, str]()
    _magic, _version, _system, described, keys = (
        _TensorUnpickler(file, elements).load() for _ in range(5)
    )
    storages = {}
    for key in keys:
        element, count = np.dtype(elements[key]), int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(count * element.itemsize), element)
    tensors = {}
    for name, (key, offset, shape, strides) in described.items():
        if tuple(strides) != tuple(math.prod(shape[i + 1 :]) for i in range(len(shape))):
            raise pickle.UnpicklingError(f"{name} is not contiguous")
        tensors[name] = storages[key][offset : offset + math.prod(shape)].reshape(shape)
    return tensors
