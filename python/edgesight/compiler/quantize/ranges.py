"""What calibration saw in each channel of each layer, and the file that keeps it."""

import zipfile
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np

from edgesight.compiler.ir.graph import Layer, Reals
from edgesight.compiler.ir.operators import Op
from edgesight.core.errors import ModelError
from edgesight.core.files import replacing
from edgesight.core.manifest import Manifest


@dataclass(frozen=True)
class Ranges:
    statistics: dict[str, Reals]  # by ONNX tensor; see Layer.statistics
    network: str  # see Compilation.digest
    accurate: bool = True  # whether precision "auto" may choose int8

    def attach_to(self, layers: list[Layer], network: str) -> None:
        named = [(x, self.statistics.get(name)) for x in layers for name in x.names]
        found = {x: y for x, y in named if y is not None and y.shape == (3, x.channels)}
        # A file may have measured a layer only within a residual sum, which bounds it well enough.
        for total in [x for x in found if x.op == Op.MIX and list(map(len, x.parts)) == [2]]:
            for a, b in permutations(term.input for term in total.terms):
                if a not in found and b in found:
                    found[a] = found[total] - total.bias - found[b][[1, 0, 2]]
        if network != self.network or len(found) < len(layers):
            raise ModelError(
                "its ranges were measured on other weights or another input scaling; "
                "renew them with `edgesight pack --calibrate DIR --save-ranges FILE`"
            )
        for layer in layers:
            layer.statistics = found[layer]

    def save(self, path: Path) -> None:
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(
                file,
                names=list(self.statistics),
                channels=[values.shape[1] for values in self.statistics.values()],
                values=np.hstack(list(self.statistics.values())).astype(np.float32),
                network=self.network,
                accurate=self.accurate,
            )


def stated_ranges(manifest: Manifest) -> Ranges | None:
    name = manifest.weights.ranges
    return read_ranges(manifest.path.parent / name) if name else None


def read_ranges(path: Path) -> Ranges:
    try:
        with np.load(path) as file:
            values = np.hsplit(file["values"].astype(np.float64), np.cumsum(file["channels"])[:-1])
            return Ranges(
                dict(zip(file["names"].tolist(), values, strict=True)),
                str(file["network"]),
                bool(file["accurate"]),
            )
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise ModelError(
            f"{path}: this is not a whole file of calibrated ranges ({error})"
        ) from error
