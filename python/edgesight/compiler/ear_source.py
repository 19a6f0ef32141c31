"""An ear model's manifest together with its network."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence

from edgesight.compiler import onnx_graph
from edgesight.compiler.source import read_onnx
from edgesight.core.errors import ModelError
from edgesight.core.manifest import EarManifest, naming
from edgesight.zoo.weights import read_weights

_SIDES = range(32, 1025)
_LONGEST = 4096


class EarSource:
    def __init__(self, manifest: EarManifest) -> None:
        self.manifest = manifest
        model = read_onnx(manifest)
        self.weights_id = hashlib.sha256(read_weights(manifest)[1]).digest()
        with naming(manifest):
            self.input_name, declared = onnx_graph.image_input(model)
            size = manifest.input.size or declared
            if size is None or not all(side in _SIDES for side in size):
                raise ModelError("its manifest needs an input.size with sides from 32 to 1024")
            if declared and tuple(size) != declared:
                raise ModelError(
                    f"the input is {list(declared)}, but the manifest's size is {size}"
                )
            output = manifest.embedding.output
            if not any(output in node.output for node in model.graph.node):
                outputs = ", ".join(x.name for x in model.graph.output)
                raise ModelError(f"it has no output named {output!r}, only {outputs}")
        self.fixed_size = self.probe_size = (size[0], size[1])
        self.body = onnx_graph.cut(model, [output], self.fixed_size)

    def embedding_length(self, shape: Sequence[int]) -> int:
        """`shape` is that of the body's output."""
        with naming(self.manifest):
            if not 2 <= max(shape, default=0) == math.prod(shape) <= _LONGEST:
                raise ModelError(
                    f"its output has shape {tuple(shape)}, not (1, n) with n from 2 to {_LONGEST}"
                )
        return math.prod(shape)
