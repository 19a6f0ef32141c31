"""Where one image's time goes."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from edgesight import _core
from edgesight.core.errors import ArgumentError
from edgesight.core.tables import format_table


@dataclass(frozen=True)
class LayerProfile:
    name: str
    milliseconds: float
    multiply_adds: float
    share_of_peak: float  # of what this core reaches with the layer's arithmetic


@dataclass(frozen=True)
class Profile:
    """Medians for one frame. Only the native back end has layers."""

    preparation_ms: float
    network_ms: float
    decoding_ms: float
    nms_ms: float
    layers: list[LayerProfile]

    def __str__(self) -> str:
        rows = [
            (
                x.name,
                f"{x.milliseconds:.3f}",
                f"{x.multiply_adds / 1e6:.2f}",
                f"{x.share_of_peak:.0%}",
            )
            for x in self.layers
        ]
        rows += [
            (stage, f"{getattr(self, stage + '_ms'):.3f}", "", "")
            for stage in ("preparation", "network", "decoding", "nms")
        ]
        return format_table(("layer", "ms", "M multiply-adds", "of peak"), rows)


def peak_rate(model: _core.Model, input_type: _core.ElementType) -> float:
    """Multiply-adds a second, with nothing to wait for."""
    rates = []
    for _ in range(20):
        start = time.perf_counter()
        done = model.burn(input_type, 20_000)
        rates.append(done / (time.perf_counter() - start))
    return max(rates)


def measure(
    model: _core.Model, detect: Callable[[_core.Profile | None], object], runs: int
) -> Profile:
    from statistics import median

    if runs < 1:
        raise ArgumentError("runs must be at least 1")
    detect(None)
    samples = [_core.Profile() for _ in range(runs)]
    for sample in samples:
        detect(sample)
    costs = list(zip(*(sample.layers for sample in samples), strict=True))
    seconds = [median(spent for spent, _ in layer) for layer in costs]

    layers = []
    peaks: dict[_core.ElementType, float] = {}
    for index, described in enumerate(model.layers(), 1):  # layer 0 is the image
        operator, kind, inputs, outputs, height, width, stride = described
        if kind not in peaks:
            peaks[kind] = peak_rate(model, kind)
        name = f"{index} {operator} {height}x{width}/{stride} {inputs}>{outputs}"
        products = costs[index][0][1]
        share = products / seconds[index] / peaks[kind] if seconds[index] else 0.0
        layers.append(LayerProfile(name, 1e3 * seconds[index], products, share))
    return Profile(
        1e3 * seconds[0],
        1e3 * median(sample.network - sample.layers[0][0] for sample in samples),
        1e3 * median(sample.decoding for sample in samples),
        1e3 * median(sample.nms for sample in samples),
        layers,
    )
