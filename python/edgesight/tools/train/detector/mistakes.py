"""Remembers where in the photos the network went wrong, so that it is shown those places again."""

import numpy as np

from edgesight.tools.train.detector.spots import SPOT, Records

MISTAKE = np.dtype([*SPOT.descr, ("zoom", "f4"), ("missed", "?"), ("mosaic", "i4")])
# Mistakes are forgotten after this many new mosaics. Each has room for only so many, or crowds
# would fill the memory.
MEMORY, ROOM = 10_000, 32


class Mistakes:
    def __init__(self, lead: int) -> None:
        """Mistakes are noted for up to `lead` mosaics beyond those that are asked for."""
        self.records = np.zeros((MEMORY + lead, ROOM), MISTAKE)

    def note(self, mosaic: int, found: Records) -> None:
        found = found[np.random.default_rng(mosaic).permutation(len(found))[:ROOM]]
        row = self.records[mosaic % len(self.records)]
        row[:] = 0
        row[: len(found)] = found

    def before(self, mosaic: int, photos: list[int]) -> Records:
        age = mosaic - self.records["mosaic"]
        recent = (self.records["size"] > 0) & (age > 0) & (age <= MEMORY)
        found: Records = self.records[recent & np.isin(self.records["photo"], photos)]
        return found
