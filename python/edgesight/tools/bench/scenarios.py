"""The timing loops. Each calls `work` on the items in turn, and returns the seconds of each."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from time import perf_counter, sleep
from typing import Any

# Name: the default seconds of one process, and the default number of processes.
SCENARIOS = {"stream": (0.3, 3), "throughput": (0.3, 3), "paced": (2.0, 3), "sustained": (300.0, 1)}


def back_to_back(
    work: Callable[[Any], object], items: Sequence[Any], seconds: float, at_least: int = 1
) -> Sequence[float]:
    """Ends after a whole round, so that every item weighs the same."""
    samples = array("f")  # a list would show in the memory of a long run
    stop = perf_counter() + seconds
    while True:
        for item in items:
            start = perf_counter()
            work(item)
            end = perf_counter()
            samples.append(end - start)
        if end >= stop and len(samples) >= at_least:
            return samples


def frames_due(seconds: float, rate: float) -> int:
    return max(round(seconds * rate), 1)


def paced(
    work: Callable[[Any], object], items: Sequence[Any], seconds: float, rate: float
) -> Sequence[float]:
    """As behind a camera: latency counts from a frame's arrival, and only the newest is taken."""
    samples = array("f")
    due, index, start = frames_due(seconds, rate), 0, perf_counter()
    while index < due:
        arrival = start + index / rate
        sleep(max(arrival - perf_counter(), 0))
        work(items[len(samples) % len(items)])
        end = perf_counter()
        samples.append(end - arrival)
        index = max(index + 1, int((end - start) * rate))
    sleep(max(start + due / rate - perf_counter(), 0))
    return samples
