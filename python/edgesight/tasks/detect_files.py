"""The faces in many image files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from edgesight.core.detections import Detections
from edgesight.core.errors import ImageError, named_error
from edgesight.core.workers import map_in_order, usable_cores
from edgesight.media.finding import find_images_and_faults
from edgesight.tasks.detector import Detector


def detect_files(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    detector: Detector | None = None,
    threads: int | None = None,
) -> Iterator[tuple[Path, Detections | ImageError]]:
    """Each image in these files and folders, in order, with its faces or why it cannot be read.

    Each of the threads, by default one for each core, decodes and searches an image of its own.
    """
    detect = (detector or Detector()).on_one_thread().detect

    def process(found: tuple[Path, ImageError | None]) -> tuple[Path, Detections | ImageError]:
        path, fault = found
        try:
            return path, fault or detect(path)
        except ImageError as error:
            return path, named_error(error, path)

    files = find_images_and_faults([paths] if isinstance(paths, (str, os.PathLike)) else paths)
    return map_in_order(process, files, usable_cores() if threads is None else threads)
