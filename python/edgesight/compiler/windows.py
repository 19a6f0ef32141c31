"""The sliding windows of ONNX convolutions and pools."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from edgesight.compiler.graph import Window

MAX_WINDOW = 16


class UnsupportedError(Exception):
    """Its text completes "the native engine lacks the operator X"."""


def read_windows(options: dict[str, Any], sizes: Sequence[int]) -> tuple[Window, Window]:
    windows = []
    automatic = options.get("auto_pad", "NOTSET")
    for axis, size in enumerate(sizes):
        stride, dilation = (options.get(key, (1, 1))[axis] for key in ("strides", "dilations"))
        window = Window(size, stride, dilation, *options.get("pads", (0,) * 4)[axis::2])
        if automatic.startswith("SAME"):
            if stride != 1:
                raise UnsupportedError(" with a stride and padding that depends on the input size")
            before = (window.extent - (automatic == "SAME_UPPER")) // 2
            window = window._replace(before=before, after=window.extent - 1 - before)
        if max(window[:3]) > MAX_WINDOW or max(window[3:]) >= window.extent:
            raise UnsupportedError(f" with a window over {MAX_WINDOW}, or more padding than window")
        windows.append(window)
    return windows[0], windows[1]


def output_size(
    size: tuple[int, int], windows: tuple[Window, Window], rounds_up: bool = False
) -> tuple[int, int]:
    def length(inside: int, window: Window) -> int:
        room = inside + window.before + window.after - window.extent
        steps = -(-room // window.stride) if rounds_up else room // window.stride
        return steps + (steps * window.stride < inside + window.before)

    return length(size[0], windows[0]), length(size[1], windows[1])
