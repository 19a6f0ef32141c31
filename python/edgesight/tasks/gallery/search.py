"""A gallery's embeddings as one matrix in memory, kept in step with the file."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from edgesight.tasks.gallery.store import NOBODY, Change, Rows, Tables
from edgesight.tasks.gallery.thresholds import chances

_MOST_PICKED = 100  # one by one; for more people, sorting all scores is quicker


class Index:
    """Row n of the matrix is slot n of the file."""

    def __init__(self, width: int) -> None:
        self._matrix = np.zeros((0, width), np.float32)
        self._owners = np.zeros(0, np.int32)
        self._free = np.zeros(0, np.intp)
        self._size = self._people = 0
        self._seen: Change | None = None
        self.chances = 0.0

    def update(self, tables: Tables) -> None:
        """Reads only the slots that changed, whichever process changed them."""
        latest = tables.last_change()
        if latest and latest == self._seen:
            return
        if self._seen and not tables.has_change(self._seen):  # a backup took the file's place
            self._seen = None
        size, width = tables.slot_count(), self._matrix.shape[1]
        if size > len(self._matrix):
            room = size + size // 4 + 64  # pages that are never touched take no memory
            matrix, owners = np.empty((room, width), np.float32), np.zeros(room, np.int32)
            matrix[: self._size] = self._matrix[: self._size]
            owners[: self._size] = self._owners[: self._size]
            self._matrix, self._owners = matrix, owners
        for slots, people, embeddings in tables.embeddings_since(self._seen, width):
            self._matrix[slots], self._owners[slots] = embeddings, people
        counts = np.bincount(self._owners[:size])[NOBODY + 1 :]
        counts = counts[counts > 0]
        self._free = np.flatnonzero(self._owners[:size] == NOBODY)
        self._size, self._people, self.chances = size, len(counts), chances(counts)
        self._seen = latest

    def nearest(self, probe: Rows, k: int) -> list[tuple[int, float]]:
        """The k people with the best scores, best first."""
        scores, owners = self._matrix[: self._size] @ probe, self._owners[: self._size]
        scores[self._free] = -np.inf
        k = min(k, self._people)
        return (_pick if k <= _MOST_PICKED else _sort)(scores, owners, k)


def _pick(scores: Rows, owners: NDArray[np.int32], k: int) -> list[tuple[int, float]]:
    found = []
    for _ in range(k):
        best = scores.argmax()
        found.append((int(owners[best]), float(scores[best])))
        scores[owners == owners[best]] = -np.inf
    return found


def _sort(scores: Rows, owners: NDArray[np.int32], k: int) -> list[tuple[int, float]]:
    order = np.argsort(-scores, kind="stable")
    best = order[np.sort(np.unique(owners[order], return_index=True)[1])[:k]]
    return list(zip(owners[best].tolist(), scores[best].tolist(), strict=True))
