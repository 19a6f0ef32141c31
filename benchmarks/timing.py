"""What the benchmarks share: photos, and timing that alternates the contenders."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import click
import cv2
import edgesight as es
from edgesight.media.images import SAMPLE_PHOTO
from edgesight.tools.bench.board import cpu_name
from edgesight.tools.bench.scenes import fit_images, pick_images

cv2.setNumThreads(1)

Contenders = Mapping[str, Callable[[Any], object]]

photos_option = click.option(
    "--photos",
    type=click.Path(exists=True, path_type=Path),
    default=SAMPLE_PHOTO,
    help="A folder of photos. Default: the sample photo.",
)


def load_photos(folder: Path, size: tuple[int, int], count: int = 8) -> list[Any]:
    return fit_images(pick_images(folder, count), size)


def take_turns(
    contenders: Contenders, inputs: Sequence[Any], seconds: float
) -> dict[str, list[float]]:
    """Every call's seconds. Each takes a turn on all inputs, after one call to warm its caches."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < 3 or time.perf_counter() < deadline:
        rounds += 1
        for name, run in contenders.items():
            run(inputs[-1])
            for item in inputs:
                start = time.perf_counter()
                run(item)
                samples[name].append(time.perf_counter() - start)
    return samples


def alternate(contenders: Contenders, inputs: Sequence[Any], seconds: float) -> dict[str, float]:
    """Median milliseconds."""
    samples = take_turns(contenders, inputs, seconds)
    return {name: 1e3 * median(times) for name, times in samples.items()}


def describe_machine() -> str:
    return f"{cpu_name()}; runs {', '.join(es.instruction_sets())}"
