"""A manifest together with its ONNX graph, cut where the pipeline takes over."""

import hashlib
import math
from collections.abc import Sequence

import onnx

from edgesight.compiler.description import Description, Vector
from edgesight.compiler.heads.columns import find_heads, output_names
from edgesight.compiler.heads.tail import Tail
from edgesight.compiler.onnx import graphs
from edgesight.core.errors import ModelError
from edgesight.core.manifest import DetectorManifest, Manifest, naming

_CROP_SIDES = range(32, 1025)
_LONGEST_EMBEDDING = 4096
# Unequal sides tell width from height, and every level of a detector has a grid of its own.
_PROBE_SIZE = (768, 512)
# Tiny, huge, odd, and multiples of each power of two.
_OTHER_SIZES = (64, 128), (97, 75), (200, 152), (1296, 880), (2080, 1504), (16384, 12288)


class SourceModel:
    """`body` is the network that a back end runs. `probe_size` is a size that it runs at."""

    def __init__(self, manifest: Manifest, model: onnx.ModelProto, weights: bytes) -> None:
        """`weights` is the file that `model` was read from."""
        self.manifest, self.weights = manifest, weights
        with naming(manifest):
            self.input_name, declared = graphs.image_input(model)
            stated = manifest.input.size
            if declared and stated and tuple(stated) != declared:
                raise ModelError(
                    f"the input is {list(declared)}, but the manifest's size is {stated}"
                )
            if isinstance(manifest, DetectorManifest):
                self.fixed_size = None if manifest.input.any_size else declared
                self._tail = Tail(model, _existing(model, output_names(manifest)))
                self.body = graphs.cut(model, self._tail.maps, self.fixed_size)
                inferred = onnx.shape_inference.infer_shapes(self.body).graph.output
                self._tail.check_ranks([len(x.type.tensor_type.shape.dim) or 4 for x in inferred])
            else:
                self.fixed_size = declared = _crop_size(stated or declared)
                outputs = _existing(model, [manifest.embedding.output])
                self.body = graphs.cut(model, outputs, declared)
        self.probe_size = declared or _PROBE_SIZE
        padded = manifest.input.padded
        others = [] if self.fixed_size else [(padded(w), padded(h)) for w, h in _OTHER_SIZES]
        self.trial_sizes = [self.probe_size, *others]

    def describe(self, shapes: Sequence[Sequence[int]]) -> Description:
        """`shapes` are those of the body's outputs at the probe size."""
        with naming(self.manifest):
            if isinstance(self.manifest, DetectorManifest):
                origins = self._tail.trace(shapes, self.probe_size)
                heads = find_heads(self.manifest, origins, shapes, self.probe_size)
                return Description(self.manifest, self.fixed_size, heads)
            vector = Vector(_embedding_length(shapes[0]), hashlib.sha256(self.weights).digest())
            return Description(self.manifest, self.fixed_size, vector)


def _existing(model: onnx.ModelProto, names: list[str]) -> list[str]:
    for name in names:
        if not any(name in node.output for node in model.graph.node):
            listed = ", ".join(x.name for x in model.graph.output)
            raise ModelError(f"the network has no output {name!r}; it has: {listed}")
    return names


def _crop_size(size: Sequence[int] | None) -> tuple[int, int]:
    if size is None or not all(side in _CROP_SIDES for side in size):
        raise ModelError("its manifest needs an input.size with sides from 32 to 1024")
    return size[0], size[1]


def _embedding_length(shape: Sequence[int]) -> int:
    if not 2 <= max(shape, default=0) == math.prod(shape) <= _LONGEST_EMBEDDING:
        raise ModelError(
            f"its output has shape {tuple(shape)}, not (1, n) with n from 2 to {_LONGEST_EMBEDDING}"
        )
    return math.prod(shape)
