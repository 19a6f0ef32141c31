"""Finds the people of an evaluation folder."""

from __future__ import annotations

import os
from pathlib import Path

from edgesight.core.errors import DataError
from edgesight.media.images import find_images


def find_people(folder: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """Each subfolder's name, with the images anywhere under it. Both are sorted."""
    people: dict[str, list[Path]] = {}
    for entry in sorted(Path(folder).iterdir()):
        wanted = entry.is_dir() and not entry.name.startswith((".", "__MACOSX"))
        if wanted and (paths := list(find_images([entry]))):
            people[entry.name] = paths
    if len(people) < 2:
        raise DataError(
            f"{folder} needs one subfolder of images for each of two or more people, "
            f"and has {len(people)}"
        )
    return people
