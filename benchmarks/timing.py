"""What the benchmarks share: photos, and timing that alternates the contenders."""

from __future__ import annotations

import platform
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import click
import cv2
import edgesight as es
from edgesight.media.images import SAMPLE_PHOTO, find_images, read_image

cv2.setNumThreads(1)

photos_option = click.option(
    "--photos",
    type=click.Path(exists=True, path_type=Path),
    default=SAMPLE_PHOTO,
    help="A folder of photos. Default: the sample photo.",
)


def load_photos(folder: Path, size: tuple[int, int], count: int = 8) -> list[Any]:
    """Evenly spaced photos, cropped about their centres and resized, as BGR frames."""
    paths = list(find_images([folder]))
    frames = []
    for path in paths[:: max(len(paths) // count, 1)][:count]:
        rgb = read_image(path)
        scale = min(rgb.shape[1] / size[0], rgb.shape[0] / size[1])
        width, height = round(size[0] * scale), round(size[1] * scale)
        left, top = (rgb.shape[1] - width) // 2, (rgb.shape[0] - height) // 2
        bgr = cv2.cvtColor(rgb[top : top + height, left : left + width], cv2.COLOR_RGB2BGR)
        frames.append(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA))
    return frames


def alternate(
    contenders: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any], seconds: float
) -> dict[str, float]:
    """Median milliseconds. Each takes a turn on all inputs, after one call to warm its caches."""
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
    return {name: 1e3 * median(times) for name, times in samples.items()}


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [x.partition(":")[2].strip() for x in lines if x.startswith(("model name", "Model"))]
    return f"{(names or [platform.machine()])[-1]}; runs {', '.join(es.instruction_sets())}"
