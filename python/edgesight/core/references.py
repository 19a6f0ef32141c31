"""What a user's `model` argument refers to, and what a model is for."""

from __future__ import annotations

import os
from enum import Enum, auto
from typing import NamedTuple

from edgesight._core import Task
from edgesight.core.errors import ModelError

BUNDLE_SUFFIX, TFLITE_SUFFIX = ".esb", ".tflite"


class Form(Enum):
    NAME = auto()  # of a model in the zoo, or of one that the user added
    MANIFEST = auto()
    WEIGHTS = auto()  # with no manifest to say how they are used
    BUNDLE = auto()
    TFLITE = auto()


_FORMS = {".toml": Form.MANIFEST, ".onnx": Form.WEIGHTS, ".pth": Form.WEIGHTS}
_FORMS[TFLITE_SUFFIX] = Form.TFLITE
# What a model of each task is called, and what runs it.
_TASKS = {
    Task.BOXES: ("a face detector", "Detector and `edgesight detect`"),
    Task.EMBEDDING: ("an ear model", "EarRecognizer and `edgesight ear`"),
    Task.OUTPUTS: ("a bare network", "neither boxes nor embeddings"),
}
# The word for a task in `edgesight models` and in stored benchmark results.
KINDS = {Task.BOXES: "face", Task.EMBEDDING: "ear"}


class ModelReference(NamedTuple):
    form: Form
    source: str | bytes  # a name, a path, or the content of a packed file

    @classmethod
    def of(cls, model: ModelLike) -> ModelReference:
        if isinstance(model, ModelReference):
            return model
        if isinstance(model, (bytes, bytearray, memoryview)):
            return cls(Form.TFLITE if model[4:8] == b"TFL3" else Form.BUNDLE, bytes(model))
        if isinstance(model, str) and not any(mark in model for mark in "./\\"):
            return cls(Form.NAME, model)
        path = os.fspath(model)
        return cls(_FORMS.get(path[path.rfind(".") :].lower(), Form.BUNDLE), path)

    @property
    def is_packed(self) -> bool:
        """Whether it is a file that has no ONNX graph."""
        return self.form in (Form.BUNDLE, Form.TFLITE)

    def absolute(self) -> ModelReference:
        """The same model from any working folder."""
        if self.form is Form.NAME or isinstance(self.source, bytes):
            return self
        return self._replace(source=os.path.abspath(self.source))  # noqa: PTH100 - quick to import

    def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        try:
            with open(self.source, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
                return file.read()
        except OSError as error:
            raise ModelError(f"{self}: {error.strerror}") from error

    def __str__(self) -> str:
        return self.source if isinstance(self.source, str) else "the model's bytes"


ModelLike = str | os.PathLike[str] | bytes | ModelReference


def check_task(name: str, found: Task, wanted: Task | None) -> None:
    """None takes any."""
    if wanted is not None and found != wanted:
        what, use = _TASKS[found]
        raise ModelError(f"{name} is {what}, not {_TASKS[wanted][0]}; it is for {use}")
