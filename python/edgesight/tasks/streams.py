"""The faces in each frame of a video or a camera."""

from __future__ import annotations

import math
import weakref
from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import Any

from edgesight.core.errors import ArgumentError
from edgesight.core.workers import map_in_order, usable_cores
from edgesight.media.feed import Feed
from edgesight.media.opening import open_source
from edgesight.tasks.anonymize.video import blurred
from edgesight.tasks.detector import Detector
from edgesight.tasks.tracking import Tracker
from edgesight.tasks.video_frame import VideoFrame

_SMALL_FRAME = 500_000  # pixels
_MOST_DECODING_THREADS = 16  # as FFmpeg advises


class Stream:
    """Iterates once over the frames. It closes at their end, after `with`, or when dropped."""

    def __init__(self, feed: Feed, frames: Generator[VideoFrame]) -> None:
        source = feed.source
        self.name, self.live = source.name, source.live
        self.fps, self.frame_count = source.fps, source.frame_count
        self._feed, self._frames = feed, frames
        # It also runs at exit, where a thread that is still decoding would crash the program.
        self._close_feed = weakref.finalize(self, feed.close)

    @property
    def dropped(self) -> int:
        """Frames of a live source that a newer one replaced before they were asked for."""
        return self._feed.dropped

    @property
    def reconnects(self) -> int:
        return self._feed.reconnects

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> VideoFrame:
        try:
            return next(self._frames)
        except StopIteration:
            self.close()
            self._feed.raise_failure()
            raise
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Frees the source. Another thread may call this to end the loop."""
        self._close_feed()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._frames.close()


def stream(
    source: Any,
    detector: Detector | None = None,
    *,
    scan_every: float = 0,
    blur: bool = False,
    rotation: int = 0,
    camera_size: tuple[int, int] | None = None,
    timeout: float = 5,
    reconnect: float = math.inf,
) -> Stream:
    """Detect and track the faces in a video file or a live source, while it is being read.

    Args:
        source: A video's path; a camera's number or /dev/video path; an RTSP or HTTP address;
            "picamera", "picamera:N" or a Picamera2.
        detector: None is the embedded model.
        scan_every: Seconds between scans of the whole frame; see `Tracker`.
        blur: Whether `frame.image` has its heads blurred. Frames then come a second late.
        rotation: The clockwise turn that makes frames upright: 0, 90, 180 or 270.
        camera_size: The (width, height) to ask of a camera.
        timeout: Seconds without a frame after which a live source counts as lost.
        reconnect: Seconds for which a lost source is tried again, before that is an error.
    """
    if rotation not in (0, 90, 180, 270):
        raise ArgumentError(f"rotation must be 0, 90, 180 or 270, not {rotation!r}")
    if not (0 < timeout <= 86_400 and reconnect >= 0):
        raise ArgumentError("timeout must be above 0 and at most a day, and reconnect 0 or more")
    if blur and scan_every:
        raise ArgumentError("blurring scans every frame, so that it misses no new face")
    detector = detector or Detector()
    tracker = Tracker(detector.for_blurring() if blur else detector, scan_every)
    opened = open_source(source, camera_size, timeout, partial(_decoding_threads, tracker))
    feed = Feed(opened, rotation, reconnect)
    # A file can be read ahead, and frames side by side keep the cores busier than one at a time.
    threads = 1 if opened.live or scan_every else detector.threads
    if blur:
        return Stream(feed, blurred(feed, detector, threads))
    return Stream(feed, _tracked(feed, tracker, threads))


def _decoding_threads(tracker: Tracker, width: int, height: int) -> int:
    """Where detecting is the slower half, decoding on every core would only interrupt it."""
    if width * height <= _SMALL_FRAME:
        return 1
    searched = sum(math.prod(x.size) for x in tracker.detector.plan(width, height).passes)
    detecting_is_slower = not tracker.scan_every and 2 * searched >= width * height
    return min(max(usable_cores() // (2 if detecting_is_slower else 1), 1), _MOST_DECODING_THREADS)


def _tracked(feed: Feed, tracker: Tracker, threads: int) -> Generator[VideoFrame]:
    if threads == 1:
        for picture in feed:
            with picture:
                faces = tracker.detect(picture.pixels, picture.timestamp)
            yield VideoFrame(picture, faces)
        return
    detect = tracker.detector.on_one_thread().detect
    with closing(map_in_order(lambda x: (x, detect(x.pixels)), feed, threads, ahead=2)) as found:
        for picture, faces in found:
            yield VideoFrame(picture, tracker.follow(faces, picture.timestamp))
