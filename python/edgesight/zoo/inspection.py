"""Tells what a model is for, without compiling it."""

from __future__ import annotations

from edgesight._core import Precision, Task
from edgesight.core.references import Form, ModelLike, ModelReference
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.damage import open_bundle
from edgesight.zoo.tflite import open_tflite


def task_of(model: ModelLike) -> Task:
    reference = ModelReference.of(model)
    if reference.form is Form.TFLITE:
        return open_tflite(reference).task
    if reference.form is Form.BUNDLE:
        return open_bundle(reference, reference.read(), Precision.AUTO).task
    return find_manifest(reference).task
