"""Where models and caches live."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from edgesight.zoo import ZOO_FOLDER


def zoo_folder() -> Path:
    return Path(ZOO_FOLDER)


def added_models_folder() -> Path:
    home = os.environ.get("EDGESIGHT_HOME")
    return (Path(home) if home else _users("user_data_path")) / "models"


def cache_folder() -> Path:
    home = os.environ.get("EDGESIGHT_HOME")
    return Path(home, "cache") if home else _users("user_cache_path")


def _users(kind: str) -> Path:
    """A service with no home gets Debian's stand-in, where nothing is found or can be written."""
    import platformdirs  # the embedded model must load without it

    with suppress(RuntimeError):
        folder: Path = getattr(platformdirs, kind)("edgesight")
        if folder.is_absolute():
            return folder
    return Path("/nonexistent/edgesight")
