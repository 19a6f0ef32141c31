"""Finds the images in folders, and counts what else is there."""

from __future__ import annotations

import logging
import os
import stat
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from edgesight.core.errors import ImageError, file_error
from edgesight.core.tables import printable

# Formats that Pillow lacks are listed too, so that such a photo is reported, not passed over.
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff"}
IMAGE_SUFFIXES |= {".gif", ".ppm", ".pgm", ".jp2", ".avif", ".heic", ".heif"}

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".3gp", ".ogv"}
VIDEO_SUFFIXES |= {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".mjpeg", ".y4m"}

_log = logging.getLogger("edgesight")


class ImageFinder:
    """Enters each folder once, however many links lead to it."""

    def __init__(self) -> None:
        self.roots: list[Path] = []  # the folders that were named, or reached by a link
        self._entered: set[tuple[int, int]] = set()
        self._left_out: Counter[str] = Counter()

    def find(self, path: Path) -> Iterator[tuple[Path, ImageError | None]]:
        """A file as it is named; or a folder's images, and its unreadable folders with why."""
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where access is denied
            yield path, None
            return
        # Links come last, so that a folder is found under its own name if it can be.
        roots = deque([path])
        while roots:
            self.roots.append(roots.popleft())
            waiting = [self.roots[-1]]
            while waiting:
                folder, subfolders = waiting.pop(), list[Path]()
                try:
                    names = self._enter(folder)
                except OSError as error:
                    self._left_out["unreadable folder"] += 1
                    yield folder, file_error(folder, error.strerror)
                    continue
                for entry in map(folder.joinpath, names):
                    if (kind := _kind(entry)) == "image":
                        yield entry, None
                    elif kind == "folder":
                        (roots if entry.is_symlink() else subfolders).append(entry)
                    else:
                        self._left_out[kind] += 1
                waiting += reversed(subfolders)

    def _enter(self, folder: Path) -> list[str]:
        status = folder.stat()
        if (identity := (status.st_dev, status.st_ino)) in self._entered:
            return []
        if status.st_ino:  # some network drives number nothing
            self._entered.add(identity)
        names = os.listdir(folder)  # noqa: PTH208 - names take less memory than paths
        if names:
            (folder / names[0]).lstat()  # a folder may be listed and yet closed
        return sorted(names)

    def left_out(self) -> str:
        """A sentence that counts what was passed over so far, or nothing."""
        counts = [f"{n:,} {kind}{'s' * (n > 1)}" for kind, n in sorted(self._left_out.items())]
        return f"Left out: {', '.join(counts)}" if counts else ""


def _kind(entry: Path) -> str:
    if entry.name.startswith((".", "__MACOSX")):
        return "hidden item"
    suffix = entry.suffix.lower()
    try:
        mode = entry.stat().st_mode
    except OSError:  # reading an image will say why
        return "image" if suffix in IMAGE_SUFFIXES else "broken link"
    if stat.S_ISDIR(mode):
        return "folder"
    if not stat.S_ISREG(mode):  # reading a pipe would wait for ever
        return "special file"
    if suffix in IMAGE_SUFFIXES:
        return "image"
    return "video" if suffix in VIDEO_SUFFIXES else "other file"


def find_images_and_faults(
    paths: Iterable[str | os.PathLike[str]],
) -> Iterator[tuple[Path, ImageError | None]]:
    """`ImageFinder.find` for each path. What a folder had besides is logged."""
    for path in map(Path, paths):
        finder = ImageFinder()
        yield from finder.find(path)
        if counts := finder.left_out():
            _log.warning("%s, in %s", counts, printable(path))


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Files as they are named, and the images anywhere under folders, less hidden ones."""
    return (path for path, fault in find_images_and_faults(paths) if not fault)
