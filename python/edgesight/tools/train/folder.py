"""The folder that a training run writes into."""

from __future__ import annotations

from pathlib import Path

from edgesight.core.errors import ArgumentError


def protect_results(folder: Path, *names: str) -> None:
    """A run may replace only the results of the run that it resumes."""
    if any(folder.glob("checkpoint*.pt")):
        return
    for path in map(folder.joinpath, names):
        if path.exists():
            raise ArgumentError(f"{path} would be overwritten; move it, or choose another folder")
