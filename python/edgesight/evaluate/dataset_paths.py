"""Finding the parts of a data set, however its archives were unpacked."""

from __future__ import annotations

from pathlib import Path


def find_part(folder: Path, pattern: str) -> list[Path]:
    """What matches in the nearest folder where anything does, up to three levels down."""
    for depth in range(4):
        found = [
            x for x in sorted(folder.glob("*/" * depth + pattern)) if not _is_litter(x, folder)
        ]
        if found:
            return [path for path in found if path.parent == found[0].parent]
    return []


def _is_litter(path: Path, folder: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
