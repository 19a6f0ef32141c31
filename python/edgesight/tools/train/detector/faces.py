"""The labels of one image or crop."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Faces:
    xyxy: Floats  # (n, 4)
    landmarks: Floats  # (n, 5, 2); NaN where unknown
    ignored: NDArray[np.bool_]  # (n,); taught neither as a face nor as background
    clear: NDArray[np.bool_]  # (n,); the teacher finds it, so it can be learnt

    @classmethod
    def of_boxes(cls, xyxy: Floats) -> "Faces":
        count = len(xyxy)
        return cls(
            xyxy, np.full((count, 5, 2), np.nan), np.zeros(count, bool), np.ones(count, bool)
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Faces"]) -> "Faces":
        return cls(
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.landmarks for part in parts]),
            np.concatenate([part.ignored for part in parts]),
            np.concatenate([part.clear for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Faces":
        return Faces(
            self.xyxy[chosen], self.landmarks[chosen], self.ignored[chosen], self.clear[chosen]
        )

    @cached_property
    def centres(self) -> Floats:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @cached_property
    def extents(self) -> Floats:
        return np.maximum(self.xyxy[:, 2:] - self.xyxy[:, :2], 0)

    @cached_property
    def sizes(self) -> Floats:
        """The side of the square that has each box's area."""
        sizes: Floats = np.sqrt(self.extents.prod(axis=1))
        return sizes
