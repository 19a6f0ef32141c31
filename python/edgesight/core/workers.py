"""Sharing work and native pipelines between threads."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from numbers import Integral
from typing import Any, Generic, TypeVar

from edgesight.core.errors import ArgumentError
from edgesight.core.forks import delay_fork

MOST_THREADS = 256

Item = TypeVar("Item")
Result = TypeVar("Result")


class ObjectPool(Generic[Item]):
    """Gives each concurrent caller an object of its own. It has no lock for a fork to inherit."""

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make = make
        self._idle: list[Item] = []

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            item = self._idle.pop()
        except IndexError:
            item = self._make()
        try:
            return function(item, *arguments)
        finally:
            self._idle.append(item)


def check_threads(threads: int) -> int:
    if not isinstance(threads, Integral) or not 1 <= threads <= MOST_THREADS:
        raise ArgumentError(
            f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}"
        )
    return int(threads)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 4
) -> Generator[Result]:
    """`map` on several threads. It reads `ahead` items for each, so memory stays flat."""
    if check_threads(threads) == 1:
        return (function(item) for item in items)
    return _map_on_threads(function, items, threads, ahead)


def _map_on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Generator[Result]:
    with delay_fork:
        from concurrent.futures import Future, ThreadPoolExecutor

    executor = ThreadPoolExecutor(threads)
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(executor.submit(function, item))
            if len(running) > ahead * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
