"""A manifest together with its network, cut where the decoder takes over."""

from __future__ import annotations

from collections.abc import Sequence

import onnx

from edgesight.backends import check_kind
from edgesight.compiler import onnx_graph
from edgesight.compiler.heads import Heads, find_heads, parse_selector
from edgesight.compiler.tail import Tail
from edgesight.core.errors import ModelError
from edgesight.core.manifest import AnyManifest, Manifest, naming
from edgesight.zoo.faceboxes import faceboxes_graph
from edgesight.zoo.weights import read_weights


def read_onnx(manifest: AnyManifest) -> onnx.ModelProto:
    path, content = read_weights(manifest)
    if manifest.weights.format == "onnx":
        return onnx_graph.parse_onnx(content, path)
    try:
        return faceboxes_graph(content)
    except Exception as error:  # a damaged pickle raises anything
        raise ModelError(f"{path}: this is not a FaceBoxes checkpoint ({error})") from error


class Source:
    def __init__(self, manifest: Manifest, model: onnx.ModelProto) -> None:
        self.manifest = manifest
        self.input_name, declared = onnx_graph.image_input(model)
        stated = manifest.input.size
        if declared and stated and tuple(stated) != declared:
            raise ModelError(f"the input is {list(declared)}, but the manifest's size is {stated}")
        self.fixed_size = None if manifest.input.any_size else declared
        # Unequal sides tell width from height, and every level has a grid of its own.
        self.probe_size = declared or (768, 512)
        listed = [x for selectors in manifest.outputs.selectors().values() for x in selectors]
        self._tail = Tail(model, list(dict.fromkeys(parse_selector(x)[0] for x in listed)))
        self.body = onnx_graph.cut(model, self._tail.maps, self.fixed_size)
        inferred = onnx.shape_inference.infer_shapes(self.body).graph.output
        self._tail.check_ranks([len(x.type.tensor_type.shape.dim) or 4 for x in inferred])

    def find_heads(self, shapes: Sequence[Sequence[int]]) -> Heads:
        """`shapes` are those of the body's outputs at the probe size."""
        with naming(self.manifest):
            origins = self._tail.trace(shapes, self.probe_size)
            return find_heads(self.manifest, origins, shapes, self.probe_size)


def open_source(manifest: AnyManifest) -> Source:
    check_kind(manifest.name, manifest.kind, "face")
    assert isinstance(manifest, Manifest)
    model = read_onnx(manifest)
    with naming(manifest):
        return Source(manifest, model)
