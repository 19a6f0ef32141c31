"""The native kernels that are useful on their own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight import _core
from edgesight.core.anchors import Side, cell_anchors
from edgesight.core.errors import ArgumentError, check_choice

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

__all__ = ["LowRankLinear", "decode_boxes", "decode_landmarks", "nms", "priors"]

MAX_SOFT_NMS_BOXES = 50_000
_RUN = 4  # see compiler/quantize/rounding.py


def nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float,
    *,
    class_ids: ArrayLike | None = None,
    score_threshold: float | None = None,
    method: str = "hard",
    sigma: float = 0.5,
    return_scores: bool = False,
) -> Any:
    """Non-maximum suppression. Returns the kept indices, best first; ties keep their order.

    Args:
        boxes: (n, 4) corners x1, y1, x2, y2.
        scores: (n,).
        iou_threshold: A box that overlaps a kept one by more than this is suppressed.
        class_ids: (n,) integers. Boxes of different classes never suppress each other.
        score_threshold: Boxes that score less are dropped. Soft methods default to 0.001.
        method: "hard" drops a suppressed box. "linear" multiplies its score by 1 - IoU.
            "gaussian" multiplies every score by exp(-IoU^2 / sigma).
        return_scores: Return (indices, their final scores).
    """
    check_choice("method", method, ("hard", "linear", "gaussian"))
    if not 0 <= iou_threshold <= 1:
        raise ArgumentError("iou_threshold must be from 0 to 1")
    corners, values = _rows("boxes", boxes), np.asarray(scores, np.float32)
    if values.ndim != 1:
        raise ArgumentError(f"scores must have shape (n,), not {values.shape}")
    labels = None
    if class_ids is not None:
        labels = np.unique(class_ids, return_inverse=True)[1].astype(np.int32)
    if method == "hard":
        floor = -math.inf if score_threshold is None else score_threshold
        kept = _core.hard_nms(corners, values, labels, iou_threshold, floor)
        return (kept, values[kept]) if return_scores else kept
    if not sigma > 0:
        raise ArgumentError("sigma must be positive")
    floor = 0.001 if score_threshold is None else score_threshold
    if np.count_nonzero(values >= floor) > MAX_SOFT_NMS_BOXES:
        raise ArgumentError(
            f"soft NMS takes at most {MAX_SOFT_NMS_BOXES:,} boxes; raise score_threshold"
        )
    result = _core.soft_nms(
        corners, values, labels, method == "gaussian", iou_threshold, sigma, floor
    )
    return result if return_scores else result[0]


def decode_boxes(
    deltas: ArrayLike, priors: ArrayLike, variances: tuple[float, float] = (0.1, 0.2)
) -> NDArray[np.float32]:
    """(n, 4) corners, from (n, 4) offsets and priors given as cx, cy, w, h."""
    return _core.decode_boxes(_rows("deltas", deltas), _rows("priors", priors), *variances)


def decode_landmarks(
    deltas: ArrayLike, priors: ArrayLike, variances: tuple[float, float] = (0.1, 0.2)
) -> NDArray[np.float32]:
    """(n, k, 2) points, from (n, 2k) or (n, k, 2) offsets and priors given as cx, cy, w, h."""
    offsets = np.asarray(deltas, np.float32)
    if not (offsets.ndim == 2 and offsets.shape[1] % 2 == 0) and offsets.shape[2:] != (2,):
        raise ArgumentError(f"deltas must have shape (n, 2k) or (n, k, 2), not {offsets.shape}")
    points = math.prod(offsets.shape[1:]) // 2
    return _core.decode_landmarks(offsets, _rows("priors", priors), points, variances[0])


def priors(
    size: tuple[int, int],
    strides: Sequence[float],
    sides: Sequence[Sequence[Side]],
    *,
    densities: Sequence[Sequence[int]] | None = None,
    offset: float = 0.5,
    grids: Sequence[tuple[int, int]] | None = None,
) -> NDArray[np.float32]:
    """(n, 4) priors as cx, cy, w, h in pixels, ordered by level, row, column, then side.

    Args:
        size: The input's (width, height).
        strides: One for each level.
        sides: Each level's anchor sizes: a side, or a (width, height).
        densities: For each side, n to tile n x n anchors over the cell, as FaceBoxes does.
        offset: Where in its cell a lone anchor lies.
        grids: Each level's (columns, rows), where that is not size / stride rounded up.
    """
    if any(given is not None and len(given) != len(strides) for given in (sides, densities, grids)):
        raise ArgumentError("sides, densities and grids need one entry for each stride")
    levels = []
    for index, stride in enumerate(strides):
        columns, rows = grids[index] if grids else (math.ceil(side / stride) for side in size)
        cell = cell_anchors(sides[index], densities[index] if densities else None, offset)
        level = np.tile(np.array(cell, np.float32), (rows, columns, 1, 1))
        level[..., 0] += np.arange(columns)[:, None]
        level[..., 1] += np.arange(rows)[:, None, None]
        level[..., :2] *= stride
        levels.append(level.reshape(-1, 4))
    return np.concatenate(levels)


class LowRankLinear:
    """`x @ down.T @ up.T + bias`, fused. Threads may share one, and it can be pickled.

    Args:
        down: (rank, inputs).
        up: (outputs, rank).
        bias: (outputs,), or None.
        precision: "fp32", or "int8", which needs no calibration: it scales each row by itself.
    """

    def __init__(
        self, down: ArrayLike, up: ArrayLike, bias: ArrayLike | None = None, precision: str = "fp32"
    ) -> None:
        check_choice("precision", precision, ("fp32", "int8"))
        first, second = (np.array(x, np.float32, order="C") for x in (down, up))
        offsets = None if bias is None else np.array(bias, np.float32)
        if (first.ndim, second.shape[1:]) != (2, first.shape[:1]) or not first.size * second.size:
            raise ArgumentError(
                "down must have shape (rank, inputs) and up (outputs, rank), "
                f"not {first.shape} and {second.shape}"
            )
        if offsets is not None and offsets.shape != second.shape[:1]:
            raise ArgumentError(f"bias must have shape {second.shape[:1]}, not {offsets.shape}")
        if not all(np.isfinite(x).all() for x in (first, second, offsets) if x is not None):
            raise ArgumentError("down, up and bias must be finite")
        if precision == "fp32":
            self.__setstate__((first, None, second, None, offsets, _RUN))
            return
        # Rows of equal length keep one channel of the waist from setting the scale for all.
        lengths = np.linalg.norm(first.astype(np.float64), axis=1)
        rows = first / np.where(lengths > 0, lengths, 1)[:, None]
        self.__setstate__((*_to_bytes(rows), *_to_bytes(second * lengths), offsets, _RUN))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._arguments

    def __setstate__(self, arguments: tuple[Any, ...]) -> None:
        self._arguments = arguments
        self._apply = _core.LowRankLinear(*arguments).apply
        self.precision = "fp32" if arguments[1] is None else "int8"

    def __call__(self, x: ArrayLike) -> NDArray[np.float32]:
        """(..., outputs) from (..., inputs)."""
        return self._apply(np.asarray(x, np.float32))


def _to_bytes(weights: NDArray[np.float64]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    from edgesight.compiler.quantize.rounding import round_weights

    whole, steps = round_weights(weights[:, None, None], weights.shape[1], _RUN, 1e-30)
    return whole[:, 0, 0].astype(np.int8, order="C"), steps.astype(np.float32)


def _rows(name: str, values: ArrayLike) -> NDArray[np.float32]:
    array = np.asarray(values, np.float32)
    if array.shape[1:] != (4,) and array.shape != (0,):
        raise ArgumentError(f"{name} must have shape (n, 4), not {array.shape}")
    return array
