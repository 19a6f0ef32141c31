"""Where models and caches live."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs


def zoo_folder() -> Path:
    """The manifests that come with edgesight: inside a wheel, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "models" if (package / "models").is_dir() else package.parents[1] / "models"


def added_models_folder() -> Path:
    home = os.environ.get("EDGESIGHT_HOME")
    return (Path(home) if home else _users(platformdirs.user_data_path)) / "models"


def cache_folder() -> Path:
    home = os.environ.get("EDGESIGHT_HOME")
    return Path(home, "cache") if home else _users(platformdirs.user_cache_path)


def _users(find: Callable[[str], Path]) -> Path:
    """A service with no home gets Debian's stand-in, where nothing is found or can be written."""
    with suppress(RuntimeError):
        if (folder := find("edgesight")).is_absolute():
            return folder
    return Path("/nonexistent/edgesight")
