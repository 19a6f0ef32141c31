"""Detectors side by side: size, cost, accuracy and time."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from edgesight.compiler.flops.count import DEFAULT_SIZE
from edgesight.evaluate.plots import Panel
from edgesight.evaluate.precision import Matches
from edgesight.evaluate.runs import Size, Trial
from edgesight.evaluate.wider import LEVELS
from edgesight.media.images import read_samples
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.graphs import open_costs

Row = dict[str, Any]

TIMED_IMAGES = 16


def time_stages(trials: Sequence[Trial], paths: Sequence[Path]) -> list[dict[str, float]]:
    """Mean milliseconds on one thread, at the operating thresholds. The trials take turns."""
    images = map(read_samples, paths[:: -(-len(paths) // TIMED_IMAGES)])
    profiles = [[x.operating.profile(image, "rgb", runs=3) for x in trials] for image in images]
    return [
        {
            "preparation": fmean(x.preparation_ms for x in timed),
            "network": fmean(x.network_ms for x in timed),
            "post_processing": fmean(x.decoding_ms + x.nms_ms for x in timed),
        }
        for timed in zip(*profiles, strict=True)
    ]


def describe(trial: Trial, matches: Matches, sizes: Sequence[Size], ms: dict[str, float]) -> Row:
    totals = open_costs(trial.model).count().totals()
    on_set, on_vga = (trial.flops(x) for x in (sizes, [DEFAULT_SIZE]))
    assert on_set and on_vga
    published = getattr(find_manifest(trial.model), "published_ap", None)
    return {
        "model": trial.detector.name,
        "precision": trial.detector.precision,
        "isa": trial.detector.isa,
        "params": totals["params"],
        "conv_layers": totals["conv_layers"],
        "flops": on_set[-1] | {"vga": on_vga[-1]["mean"]},
        "ap": matches.average_precision(),
        "ap_50_95": matches.strict_average_precision(),
        "published_ap": published and dict(zip(LEVELS, published, strict=True)),
        "ms": ms,
    }


def cost_panels(rows: Sequence[Row]) -> list[Panel]:
    """Each level's AP against FLOPs, and below that against time."""
    costs = {
        "MFLOPs an image": [row["flops"]["mean"] / 1e6 for row in rows],
        "ms an image, one thread": [sum(row["ms"].values()) for row in rows],
    }
    points: dict[tuple[str, str], dict[str, tuple[list[float], list[float]]]] = {}
    for axis, values in costs.items():
        for level in LEVELS:
            for row, cost in zip(rows, values, strict=True):
                xs, ys = points.setdefault((axis, level), {}).setdefault(row["model"], ([], []))
                xs.append(cost)
                ys.append(row["ap"][level])
    return [
        Panel(f"WIDER FACE {level}", axis, "AP", points=named, log_x=True)
        for (axis, level), named in points.items()
    ]
