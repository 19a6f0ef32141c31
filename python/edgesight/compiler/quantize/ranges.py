"""What calibration saw in each channel of each layer, and the file that keeps it."""

from __future__ import annotations

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgesight.compiler.ir.graph import Layer, Reals
from edgesight.core.errors import ModelError
from edgesight.core.files import replacing
from edgesight.core.manifest import Manifest


@dataclass(frozen=True)
class Ranges:
    statistics: dict[str, Reals]  # by ONNX tensor; see Layer.statistics
    network: str  # see Compilation.digest
    accurate: bool = True  # whether precision "auto" may choose int8

    def attach_to(self, layers: list[Layer], network: str) -> None:
        for layer in layers:
            found = [self.statistics[name] for name in layer.names if name in self.statistics]
            if network != self.network or not found or found[0].shape != (3, layer.channels):
                raise ModelError(
                    "its ranges were measured on other weights or another input scaling; "
                    "renew them with `edgesight pack --calibrate DIR --save-ranges FILE`"
                )
            layer.statistics = found[0]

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
