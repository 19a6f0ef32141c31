"""Hides heads in video, also in the frames around those where they were found."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from edgesight.core.detections import Detections
from edgesight.core.workers import map_in_order
from edgesight.media.sources import Picture, as_bgr
from edgesight.tasks.anonymize.sensitive import SensitiveDetector
from edgesight.tasks.anonymize.stills import Box, blur_boxes, head_of
from edgesight.tasks.detector import Detector
from edgesight.tasks.tracking import Tracker
from edgesight.tasks.video_frame import VideoFrame

_REACH = 1.0  # seconds for which a head is covered before it is found and after it is lost
_DOUBTFUL_REACH = 0.25  # the same for one that never reaches the model's usual threshold
_MOST_HELD = 240  # frames
_SPEED_SPAN = 0.3  # seconds over which a head's speed is taken
_SPREAD = 0.25  # head sizes a second, by which the cover of an unseen head grows on each side


class _Sighting(NamedTuple):
    time: float
    head: Box
    sure: bool


def blurred(pictures: Iterable[Picture], detector: Detector, threads: int) -> Generator[VideoFrame]:
    """`threads` pictures are searched side by side."""
    sensitive, tracker = SensitiveDetector(detector, side_by_side=threads > 1), Tracker(detector)

    def search(picture: Picture) -> tuple[Picture, Detections]:
        picture.keep()
        picture.pixels = pixels = as_bgr(picture.pixels)
        return picture, sensitive.candidates(pixels, "bgr")

    with closing(map_in_order(search, pictures, threads, ahead=2)) as found:
        frames = (VideoFrame(x, tracker.follow(faces, x.timestamp)) for x, faces in found)
        yield from _covered(frames, sensitive)


def _covered(frames: Iterable[VideoFrame], sensitive: SensitiveDetector) -> Iterator[VideoFrame]:
    """Holds each frame back until the faces of the next second are known."""
    held: deque[VideoFrame] = deque()
    tracks: dict[int | None, list[_Sighting]] = {}

    def release() -> VideoFrame:
        frame = held.popleft()
        for track_id, seen in list(tracks.items()):
            del seen[: bisect_left(seen, (frame.timestamp - _REACH - _SPEED_SPAN,))]
            if not seen:
                del tracks[track_id]
        covers = (box for seen in tracks.values() for box in _cover(seen, frame.timestamp))
        blur_boxes(frame.image, covers)
        return frame

    for frame in frames:
        held.append(frame)
        frame.faces = sensitive.sift(frame.faces, frame.image)
        for face in frame.faces:
            head, sure = head_of(face.xyxy.tolist()), face.confidence >= sensitive.usual_threshold
            tracks.setdefault(face.track_id, []).append(_Sighting(frame.timestamp, head, sure))
        while len(held) > _MOST_HELD or frame.timestamp - held[0].timestamp > _REACH:
            yield release()
    while held:
        yield release()


def _cover(seen: list[_Sighting], now: float) -> Iterator[Box]:
    at = bisect_left(seen, (now,))
    if at < len(seen) and seen[at].time == now:
        yield seen[at].head
    elif 0 < at < len(seen):
        yield _hull(seen[at - 1].head, seen[at].head)
    else:
        nearest, inwards = (seen[0], seen) if at == 0 else (seen[-1], seen[::-1])
        gap = abs(now - nearest.time)
        if gap > (_REACH if any(each.sure for each in seen) else _DOUBTFUL_REACH):
            return
        # It may have stood still, or have kept its speed.
        other = [each for each in inwards if abs(each.time - nearest.time) <= _SPEED_SPAN][-1]
        (x1, y1, x2, y2), (a1, b1, a2, b2) = nearest.head, other.head
        # The speed over a frame or two is mostly jitter, which must not be blown up.
        onward = min(gap / max(abs(other.time - nearest.time), 1e-3), _REACH / _SPEED_SPAN + 1) / 2
        across, down = onward * (x1 + x2 - a1 - a2), onward * (y1 + y2 - b1 - b2)
        x1, y1, x2, y2 = _hull(nearest.head, (x1 + across, y1 + down, x2 + across, y2 + down))
        spread = _SPREAD * gap * (nearest.head[2] - nearest.head[0])
        yield x1 - spread, y1 - spread, x2 + spread, y2 + spread


def _hull(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
