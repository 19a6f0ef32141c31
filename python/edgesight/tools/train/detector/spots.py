"""Places in the photos that are worth a crop: faces, and the network's own mistakes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# `size` is in the photo's pixels for a face, and in the pixels that were shown for a mistake.
SPOT = np.dtype([("photo", "i4"), ("centre", "f4", 2), ("size", "f4")])
Records = NDArray[Any]


class Spots:
    """Draws a spot from a range of sizes, in logarithmic time."""

    def __init__(self, records: Records, weights: NDArray[Any] | None = None) -> None:
        order = records["size"].argsort(kind="stable")
        self._records = records[order]
        self._sizes = self._records["size"].astype(float)
        self._cumulative = np.cumsum(
            [0, *(np.ones(len(order)) if weights is None else weights[order])]
        )

    def draw(self, rng: np.random.Generator, smallest: float, largest: float) -> Any:
        """A record, or None if there is none of such a size."""
        first, end = self._sizes.searchsorted((smallest, largest))
        if first == end:
            return None
        at = rng.uniform(self._cumulative[first], self._cumulative[end])
        return self._records[min(self._cumulative.searchsorted(at, "right"), end) - 1]
