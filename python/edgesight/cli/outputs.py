"""Pairs each input with the place for its annotated copy, before anything is written."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from edgesight.errors import ArgumentError
from edgesight.media.images import IMAGE_SUFFIXES, find_images


def plan_outputs(inputs: Sequence[Path], output: str | None) -> list[tuple[Path, Path | None]]:
    found = list(find_images(inputs))
    if not found:
        raise ArgumentError(f"there are no images in {', '.join(map(str, inputs))}")
    if output is None:
        return [(path, None) for path in found]

    place = Path(output)
    if place.suffix.lower() in IMAGE_SUFFIXES and not place.is_dir():
        if len(found) > 1:
            raise ArgumentError(f"{len(found)} images need a folder as --output, not {output}")
        pairs = [(found[0], place)]
    else:
        # Folders keep their structure, below what the inputs have in common.
        roots = [os.path.abspath(x if x.is_dir() else x.parent) for x in inputs]  # noqa: PTH100
        common = os.path.commonpath(roots)
        pairs = [(path, place / os.path.relpath(path, common)) for path in found]
        inside = place.resolve()
        if any(x.is_dir() and x.resolve() in inside.parents for x in inputs):
            raise ArgumentError(f"{output} lies inside an input folder; choose one outside it")

    sources = {_identity(source) for source, _ in pairs} - {None}
    for _, target in pairs:
        if _identity(target) in sources:
            raise ArgumentError(f"{target} is an input, and would be overwritten")
    return list(pairs)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
