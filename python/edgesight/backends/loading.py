"""Loads a model for one back end."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from edgesight._core import Precision, Task
from edgesight.backends import BACKENDS, DELEGATE_PREFIX, PRECISIONS, check_device
from edgesight.backends.interface import Loaded, Request
from edgesight.core.errors import DeviceError, ModelError, check_choice
from edgesight.core.references import TFLITE_SUFFIX, Form, ModelLike, ModelReference
from edgesight.core.workers import check_threads
from edgesight.zoo import embedded


class Runtime:
    """A loaded model. Pickling keeps the request, and unpickling loads it again."""

    def __init__(
        self,
        model: ModelLike | None,
        task: Task | None,
        backend: str = "native",
        device: str = "cpu",
        precision: str = "auto",
        threads: int = 1,
    ) -> None:
        check_choice("backend", backend, BACKENDS)
        if check_device(device).startswith(DELEGATE_PREFIX) and backend != "litert":
            raise DeviceError(f"a delegate needs backend litert, not {backend}")
        check_choice("precision", precision, PRECISIONS)
        self.backend, self.threads = backend, check_threads(threads)
        reference = None if model is None else ModelReference.of(model).absolute()
        self._arguments = (reference, task, backend, device, precision, self.threads)

        wanted = Precision.__members__[precision.upper()]
        if reference is None or embedded.is_named(reference):
            reference = embedded.find_file(backend == "native", wanted)
        if reference.form is Form.TFLITE and backend != "litert":
            raise ModelError(f"a {TFLITE_SUFFIX} file needs backend litert, not {backend}")
        module = importlib.import_module(f"{__package__}.{backend}")
        loaded: Loaded = module.load(Request(reference, task, device, wanted, self.threads))
        self.model, self.infer = loaded.model, loaded.infer
        self.infer_alone = loaded.infer_alone or loaded.infer
        self.precision = self.model.precision.name.lower()

    def __reduce__(self) -> tuple[Any, ...]:
        return Runtime, self._arguments


def loaded_version(backend: str) -> str | None:
    """That of the package that runs the back end, once a model is loaded."""
    packages = ("ai_edge_litert", "tflite_runtime") if backend == "litert" else (backend,)
    return next((sys.modules[x].__version__ for x in packages if x in sys.modules), None)
