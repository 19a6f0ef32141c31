"""A back end is a module with `load(request) -> Loaded`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from edgesight import _core
    from edgesight.core.references import ModelReference

    # From (1, 3, height, width) to maps of (1, channels, height, width).
    Infer = Callable[[NDArray[np.float32]], Sequence[NDArray[np.float32]]]


class Request(NamedTuple):
    model: ModelReference
    task: _core.Task | None  # None takes any
    device: str
    precision: _core.Precision
    threads: int


class Loaded(NamedTuple):
    model: _core.Model
    infer: Infer | None = None  # None where the native engine runs the network
    infer_alone: Infer | None = None  # on one thread, for frames that run side by side
