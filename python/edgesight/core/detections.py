"""The faces found in one image."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Face(NamedTuple):
    """One row of `Detections`."""

    xyxy: NDArray[np.float32]
    confidence: float
    landmarks: NDArray[np.float32] | None
    class_id: int
    track_id: int | None = None


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, best face first, in pixels of the upright image.

    Iterating gives a `Face` each. Indexing with a mask, a slice, indices or one integer gives
    `Detections` again.
    """

    xyxy: NDArray[np.float32]
    confidence: NDArray[np.float32]
    landmarks: NDArray[np.float32] | None
    class_id: NDArray[np.int32]
    track_id: NDArray[np.int64] | None = None  # in a stream, or from a `Tracker`

    def __len__(self) -> int:
        return len(self.confidence)

    def __iter__(self) -> Iterator[Face]:
        for i in range(len(self)):
            landmarks = None if self.landmarks is None else self.landmarks[i]
            track_id = None if self.track_id is None else int(self.track_id[i])
            confidence, class_id = float(self.confidence[i]), int(self.class_id[i])
            yield Face(self.xyxy[i], confidence, landmarks, class_id, track_id)

    def __getitem__(self, selection: Any) -> Detections:
        rows = np.atleast_1d(np.arange(len(self))[selection])
        columns: dict[str, Any] = {
            name: None if column is None else column[rows] for name, column in vars(self).items()
        }
        return Detections(**columns)
