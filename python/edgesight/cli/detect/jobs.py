"""Pairs each input with the places for its results, which are checked before any is written."""

from __future__ import annotations

import os
import time
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgesight.core.errors import ArgumentError, ImageError
from edgesight.core.files import protect_existing
from edgesight.media.finding import IMAGE_SUFFIXES, VIDEO_SUFFIXES, ImageFinder
from edgesight.media.gif import is_animated_gif
from edgesight.media.opening import names_live_source
from edgesight.media.recording import WRITABLE_SUFFIXES


class Job(NamedTuple):
    source: Path | str  # text names a camera or an address
    is_video: bool
    target: Path | None
    crops: Path | None  # how the names of its crops begin


class Jobs:
    """Folders are walked once to check them and once to work, so that no list of them is kept."""

    def __init__(
        self, inputs: Sequence[str], output: str | None, crops: Path | None, overwrite: bool
    ) -> None:
        self._overwrite = overwrite
        self._live = [text for text in inputs if names_live_source(text)]
        self._paths = [Path(text) for text in inputs if not self._live]
        if self._live and len(inputs) > 1:
            raise ArgumentError("a camera or an address must be the only input")
        self._output, self._crops = None if output is None else Path(output), crops
        self._to_file = bool(
            self._output
            and self._output.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES
            and not self._output.is_dir()
        )
        if self._output or crops:
            self._paths = list({x.absolute(): x for x in self._paths}.values())
        # Folders keep their structure, below what the inputs have in common.
        roots = [os.path.abspath(x if x.is_dir() else x.parent) for x in self._paths]  # noqa: PTH100
        self._common = os.path.commonpath(roots) if roots and (self._output or crops) else ""

        finder = ImageFinder()
        self.unreadable: list[ImageError] = []  # folders
        self.count, self.has_video, identities = 0, False, array("q")
        for job in self._walk(finder, self.unreadable):
            self.count, self.has_video = self.count + 1, self.has_video or job.is_video
            if self._common and (identity := _identity(Path(job.source))) is not None:
                identities.append(identity)
        self._identities = np.sort(identities)
        self._folders, self.left_out = {x.resolve() for x in finder.roots}, finder.left_out()
        if not self.count:
            if self.unreadable:
                raise self.unreadable[0]
            nothing = f"there are no images in {', '.join(map(str, self._paths))}"
            raise ArgumentError(f"{nothing}. {self.left_out}" if self.left_out else nothing)
        if self._to_file and self.count > 1:
            raise ArgumentError(f"{self.count} inputs need a folder as --output, not {output}")
        if self._output or crops:
            self._check_places()

    def __iter__(self) -> Iterator[Job]:
        return self._walk(ImageFinder(), [])

    def _walk(self, finder: ImageFinder, unreadable: list[ImageError]) -> Iterator[Job]:
        for text in self._live:
            yield self._job(text, True, time.strftime("live-%Y%m%d-%H%M%S"))
        for named in self._paths:
            is_video = named.suffix.lower() in VIDEO_SUFFIXES and not named.is_dir()
            is_video |= self._may_be_video() and is_animated_gif(named)
            for path, fault in finder.find(named):
                if fault:
                    unreadable.append(fault)
                    continue
                name = os.path.relpath(path, self._common) if self._common else ""
                yield self._job(path, is_video, name)

    def _may_be_video(self) -> bool:
        return not (self._to_file and str(self._output).lower().endswith(_STILL_SUFFIXES))

    def _job(self, source: Path | str, is_video: bool, name: str) -> Job:
        target = self._output
        if target and not self._to_file:
            unwritable = is_video and not name.lower().endswith(WRITABLE_SUFFIXES)
            target /= name + ".mp4" * unwritable
        return Job(source, is_video, target, self._crops and self._crops / name)

    def _check_places(self) -> None:
        checked: set[Path] = set()
        for job in self:
            if job.target and self._to_file:
                suffixes = WRITABLE_SUFFIXES if job.is_video else sorted(IMAGE_SUFFIXES)
                if job.target.suffix.lower() not in suffixes:
                    kind = "a video" if job.is_video else "an image"
                    raise ArgumentError(f"{kind} is saved as one of {', '.join(suffixes)}")
            if job.target:
                self.protect(job.target)
            folders = {x.parent for x in (None if self._to_file else job.target, job.crops) if x}
            for folder in folders - checked:
                if self._folders.intersection((folder.resolve() / "file").parents):
                    raise ArgumentError(f"{folder} lies inside an input folder; choose another")
            checked = folders

    def protect(self, target: Path) -> None:
        """Ask again before writing: crops are named only then, and two results may share a name."""
        if (identity := _identity(target)) is not None:
            at = np.searchsorted(self._identities, identity)
            if identity in self._identities[at : at + 1]:
                raise ArgumentError(f"{target} is an input, and would be overwritten")
        protect_existing(target, self._overwrite)


_STILL_SUFFIXES = tuple(IMAGE_SUFFIXES - {".gif"})


def _identity(path: Path) -> int | None:
    """The same for each name of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return hash((status.st_dev, status.st_ino))
