"""Reads a manifest's weights as an ONNX graph, for the compiler and for other back ends."""

from __future__ import annotations

from pathlib import Path

import onnx

from edgesight.compiler.flops.count import Costs
from edgesight.compiler.onnx.graphs import parse_onnx
from edgesight.compiler.source import SourceModel
from edgesight.core.errors import ModelError
from edgesight.core.manifest import DetectorManifest, Manifest
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.damage import describe_damage
from edgesight.zoo.faceboxes import faceboxes_graph
from edgesight.zoo.weights import read_weights


def read_onnx(manifest: Manifest) -> onnx.ModelProto:
    return _read(manifest)[0]


def open_source(manifest: Manifest) -> SourceModel:
    return SourceModel(manifest, *_read(manifest))


def open_costs(model: str) -> Costs:
    """An ONNX file whole, or a name's or manifest's network up to where decoding starts."""
    if model.lower().endswith(".onnx"):
        content = Path(model).read_bytes()
        if damage := describe_damage(content):
            raise ModelError(f"{model}: {damage}")
        return Costs(parse_onnx(content, Path(model)))
    manifest = find_manifest(model)
    described = manifest.input
    if not isinstance(manifest, DetectorManifest):
        return Costs(read_onnx(manifest), described.size)
    return Costs(open_source(manifest).body, described.size, described.padded)


def _read(manifest: Manifest) -> tuple[onnx.ModelProto, bytes]:
    path, content = read_weights(manifest)
    if manifest.weights.format == "onnx":
        return parse_onnx(content, path), content
    try:
        return faceboxes_graph(content), content
    except Exception as error:  # a damaged pickle raises anything
        raise ModelError(f"{path}: this is not a FaceBoxes checkpoint ({error})") from error
