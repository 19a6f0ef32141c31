"""Gives each face an id that lasts from frame to frame."""

from __future__ import annotations

import math
import time
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from edgesight.core.detections import Detections
from edgesight.core.errors import ArgumentError
from edgesight.tasks.detector import Detector

if TYPE_CHECKING:
    from edgesight.core.frames import ImageLike

_LONGEST_GUESS = 0.5  # seconds for which an unseen face is taken to keep moving


@dataclass(slots=True)
class _Track:
    id: int
    x: float
    y: float
    side: float
    seen: float
    speed: tuple[float, float] | None = None
    misses: int = 0

    def expected(self, now: float) -> tuple[float, float]:
        gap, (across, down) = min(now - self.seen, _LONGEST_GUESS), self.speed or (0, 0)
        return self.x + across * gap, self.y + down * gap

    def move(self, x: float, y: float, side: float, now: float) -> None:
        if (gap := now - self.seen) > 0:
            across, down = (x - self.x) / gap, (y - self.y) / gap
            before = self.speed or (across, down)
            self.speed = (before[0] + across) / 2, (before[1] + down) / 2
        self.x, self.y, self.side, self.seen, self.misses = x, y, side, now, 0


class Tracker:
    """Follows faces through the frames of one camera or video, by position and size.

    Args:
        detector: None is the embedded model.
        scan_every: Seconds between scans of the whole frame. In between, only the surroundings
            of known faces are searched. 0 scans every frame.
        patience: Seconds for which a face that is missed keeps its id.
    """

    def __init__(
        self, detector: Detector | None = None, scan_every: float = 0, patience: float = 1
    ) -> None:
        for name, seconds in (("scan_every", scan_every), ("patience", patience)):
            if not seconds >= 0:
                raise ArgumentError(f"{name} must be 0 or more seconds, not {seconds!r}")
        self.detector = detector or Detector()
        self.scan_every, self.patience = scan_every, patience
        self._tracks: list[_Track] = []
        self._last_id = 0
        self._scanned = -math.inf
        self._may_scan_early = False

    def detect(
        self, image: ImageLike, timestamp: float | None = None, pixel_format: str = "bgr"
    ) -> Detections:
        """The next frame's faces, with `track_id`. `timestamp` is in seconds; None is now."""
        now = time.monotonic() if timestamp is None else timestamp
        if 0 <= now - self._scanned < self.scan_every:
            boxes = []
            for track in self._tracks:
                (x, y), half = track.expected(now), track.side / 2
                boxes.append((x - half, y - half, x + half, y + half))
            faces = self.detector.detect_near(image, boxes, pixel_format)
            lost = len(faces) < sum(track.misses == 0 for track in self._tracks)
            if not (lost and self._may_scan_early):
                return self.follow(faces, now)
            # It may have jumped. One extra scan bounds what a flickering face can cost.
            self._may_scan_early = False
        else:
            self._scanned, self._may_scan_early = now, True
        return self.follow(self.detector.detect(image, pixel_format), now)

    def follow(self, faces: Detections, timestamp: float) -> Detections:
        """Adds `track_id` to the next frame's faces, which were found elsewhere."""
        # However slowly frames come, a face may be missed once, unless the pause is long.
        self._tracks = [
            track
            for track in self._tracks
            if 0 <= timestamp - track.seen <= self.patience * (1 if track.misses > 1 else 5)
        ]
        spots = [
            ((x1 + x2) / 2, (y1 + y2) / 2, max(x2 - x1, y2 - y1, 1))
            for x1, y1, x2, y2 in faces.xyxy.tolist()
        ]
        ids, pairs = [0] * len(spots), self._pairs(spots, timestamp)
        for track in self._tracks:
            track.misses += 1
        for _, face, number in pairs:
            track = self._tracks[number]
            if track.misses and not ids[face]:
                ids[face] = track.id
                track.move(*spots[face], timestamp)
        for face, spot in enumerate(spots):
            if not ids[face]:
                ids[face] = self._last_id = self._last_id + 1
                self._tracks.append(_Track(self._last_id, *spot, timestamp))
        track_id = np.array(ids, np.int64)
        return Detections(faces.xyxy, faces.confidence, faces.landmarks, faces.class_id, track_id)

    def _pairs(
        self, spots: list[tuple[float, float, float]], now: float
    ) -> list[tuple[float, int, int]]:
        """The cost, face and track of each pair that could match, likeliest first."""
        order = sorted(range(len(spots)), key=spots.__getitem__)
        lefts, pairs = [spots[face][0] for face in order], []
        for number, track in enumerate(self._tracks):
            (x, y), gap = track.expected(now), min(now - track.seen, _LONGEST_GUESS)
            reach = track.side * (1 + 2 * gap)
            for face in order[bisect_left(lefts, x - reach) : bisect_right(lefts, x + reach)]:
                found_x, found_y, side = spots[face]
                if (distance := math.hypot(found_x - x, found_y - y)) > reach:
                    continue
                if (growth := abs(math.log(side / track.side))) < 0.5 + gap / 2:
                    pairs.append((distance / track.side + growth + gap, face, number))
        return sorted(pairs)
