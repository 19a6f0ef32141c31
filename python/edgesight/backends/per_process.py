"""Holds what has threads of its own, which a forked child does not inherit."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

Held = TypeVar("Held")
_holders: WeakSet[PerProcess[Any]] = WeakSet()


class PerProcess(Generic[Held]):
    """Makes its value now, and again in each forked child that asks for it."""

    def __init__(self, make: Callable[[], Held]) -> None:
        self._make = make
        self._value: Held | None = make()
        _holders.add(self)

    def get(self) -> Held:
        if self._value is None:
            self._value = self._make()
        return self._value


def _abandon_values() -> None:
    """They are leaked, since freeing one would wait for ever for its threads."""
    for holder in _holders:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(holder._value))
        holder._value = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_values)
