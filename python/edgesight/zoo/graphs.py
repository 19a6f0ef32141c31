"""Reads a manifest's weights as an ONNX graph, for the compiler and for other back ends."""

from __future__ import annotations

import onnx

from edgesight.compiler.onnx_graph import parse_onnx
from edgesight.compiler.source import SourceModel
from edgesight.core.errors import ModelError
from edgesight.core.manifest import Manifest
from edgesight.zoo.faceboxes import faceboxes_graph
from edgesight.zoo.weights import read_weights


def read_onnx(manifest: Manifest) -> onnx.ModelProto:
    return _read(manifest)[0]


def open_source(manifest: Manifest) -> SourceModel:
    return SourceModel(manifest, *_read(manifest))


def _read(manifest: Manifest) -> tuple[onnx.ModelProto, bytes]:
    path, content = read_weights(manifest)
    if manifest.weights.format == "onnx":
        return parse_onnx(content, path), content
    try:
        return faceboxes_graph(content), content
    except Exception as error:  # a damaged pickle raises anything
        raise ModelError(f"{path}: this is not a FaceBoxes checkpoint ({error})") from error
