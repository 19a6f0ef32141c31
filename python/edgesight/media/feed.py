"""Reads a source on a thread of its own, so that capture overlaps detection."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterator

from edgesight.core.errors import DeviceError
from edgesight.media.sources import Picture, VideoSource

# A file is read ahead in bursts, since waking its thread for every frame slows the consumer.
_AHEAD_BYTES, _FEWEST_AHEAD, _MOST_AHEAD, _REFILL_AT = 16 << 20, 4, 16, 2
_log = logging.getLogger("edgesight")


class Feed:
    """A file waits for its consumer. A live source keeps only its newest picture."""

    def __init__(self, source: VideoSource, rotation: int, reconnect: float) -> None:
        self.source = source
        self.dropped = self.reconnects = 0
        self._rotation, self._reconnect = rotation, reconnect
        self._waiting: deque[Picture] = deque()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._ended, self._process = False, os.getpid()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="edgesight-capture", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Picture]:
        while True:
            with self._changed:
                while not (self._waiting or self._ended):
                    self._changed.wait()
                if not self._waiting:
                    return
                picture = self._waiting.popleft()
                if len(self._waiting) == _REFILL_AT:
                    self._changed.notify_all()
            yield picture

    def raise_failure(self) -> None:
        """What ended the pictures early. It waits until the consumer has had all the others."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def close(self) -> None:
        if os.getpid() != self._process:  # after a fork, the source is still the parent's
            return
        with self._changed:
            self._closed.set()
            self._ended = True
            while self._waiting:
                self._waiting.pop().release()
            self._changed.notify_all()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        try:
            try:
                for index, picture in enumerate(self._live() if self.source.live else self._file()):
                    picture.index = index
                    picture.turn(self._rotation)
                    self._offer(picture)
            finally:
                self.source.close()
        except Exception as error:
            self._failure = None if self._closed.is_set() else error
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _offer(self, picture: Picture) -> None:
        with self._changed:
            if self.source.live and self._waiting:
                self._waiting.pop().release()
                self.dropped += 1
            room = _AHEAD_BYTES // getattr(picture.pixels, "nbytes", 1)
            if len(self._waiting) >= min(max(room, _FEWEST_AHEAD), _MOST_AHEAD):
                self._changed.wait_for(lambda: len(self._waiting) <= _REFILL_AT)
            if self._closed.is_set():
                picture.release()
            else:
                self._waiting.append(picture)
                self._changed.notify_all()

    def _file(self) -> Iterator[Picture]:
        while not self._closed.is_set() and (picture := self.source.read()):
            yield picture

    def _live(self) -> Iterator[Picture]:
        source, start, lost, pause = self.source, None, None, 0.1
        while not self._closed.is_set():
            picture, now = source.read(), time.monotonic()
            if picture:
                if lost is not None:
                    self.reconnects += 1
                    _log.warning("%s is back", source.name)
                start, lost, pause = start or now, None, 0.1
                picture.timestamp = now - start
                yield picture
                continue
            if start is None:
                raise DeviceError(f"{source.name} opens, but sends no frames")
            if lost is None:
                lost = now
                if self._reconnect and not self._closed.is_set():
                    _log.warning("%s sends no frames; reconnecting", source.name)
            while True:
                source.close()
                if time.monotonic() - lost >= self._reconnect:
                    raise DeviceError(f"{source.name} stopped sending frames")
                if self._closed.wait(pause):
                    return
                pause = min(2 * pause, 2)
                try:
                    source.open()
                    break
                except DeviceError:
                    continue
