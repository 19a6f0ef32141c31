"""Views outputs of shape (1, anchors, values), as published .tflite files have, as feature maps."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgesight.compiler.description import Description
from edgesight.compiler.heads.columns import Origins, find_heads, output_names
from edgesight.core.errors import ModelError
from edgesight.core.manifest import DetectorManifest, naming


class AnchorLists:
    """Anchors are listed by level, row, column and side. `shapes` has each output, in order."""

    def __init__(
        self,
        manifest: DetectorManifest,
        size: tuple[int, int] | None,
        shapes: Mapping[str, Sequence[int]],
    ) -> None:
        self.manifest, self.fixed_size = manifest, size
        with naming(manifest):
            self.description = self._describe(shapes)

    def as_maps(self, outputs: list[Any]) -> list[Any]:
        return [
            outputs[index][0, start:stop].reshape(1, *grid, -1).transpose(0, 3, 1, 2)
            for index, start, stop, grid in self._pieces
        ]

    def _describe(self, shapes: Mapping[str, Sequence[int]]) -> Description:
        size, stated, decoder = self.fixed_size, self.manifest.input.size, self.manifest.decoder
        if size is None or tuple(stated or size) != size:
            raise ModelError(f"its input must have a fixed size, and the manifest's; it has {size}")
        grids = [(math.ceil(size[1] / x), math.ceil(size[0] / x)) for x in decoder.strides]
        counts = [math.prod(grid) * len(decoder.anchors(n)) for n, grid in enumerate(grids)]
        bounds = np.cumsum([0, *counts]).tolist()

        self._pieces: list[tuple[int, int, int, tuple[int, int]]] = []
        maps: list[tuple[int, ...]] = []
        origins = {}
        for name in output_names(self.manifest):
            if name not in shapes:
                raise ModelError(f"the network has no output {name!r}; it has: {', '.join(shapes)}")
            if tuple(shapes[name][:-1]) != (1, bounds[-1]):
                raise ModelError(
                    f"output {name!r} has shape {tuple(shapes[name])}, but the manifest has "
                    f"{bounds[-1]} anchors"
                )
            places = []
            for grid, count, start in zip(grids, counts, bounds, strict=False):
                values = count * shapes[name][-1]
                cell, channel = np.divmod(np.arange(values), values // math.prod(grid))
                places.append([np.full(values, len(maps)), channel, cell])
                maps.append((1, values // math.prod(grid), *grid))
                self._pieces.append((list(shapes).index(name), start, start + count, grid))
            owner, channel, cell = np.hstack(places)
            none = np.zeros_like(cell)
            origins[name] = Origins(owner, channel, cell, none, none, none, False)
        return Description(self.manifest, size, find_heads(self.manifest, origins, maps, size))
