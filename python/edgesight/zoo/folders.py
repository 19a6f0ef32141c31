"""Where models and caches live."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs


def zoo_folder() -> Path:
    """The manifests that come with edgesight: inside a wheel, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "models" if (package / "models").is_dir() else package.parents[1] / "models"


def added_models_folder() -> Path:
    return Path(
        os.environ.get("EDGESIGHT_HOME") or platformdirs.user_data_dir("edgesight"), "models"
    )


def cache_folder() -> Path:
    home = os.environ.get("EDGESIGHT_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path("edgesight")
