"""One run from start to end: label, train, export."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from edgesight.errors import DeviceError
from edgesight.train.detector.export import export
from edgesight.train.detector.loop import Recipe, fit
from edgesight.train.detector.mosaics import Mosaics
from edgesight.train.detector.network import Nano
from edgesight.train.detector.sources import Source, gather
from edgesight.train.weights import load_weights, save_weights


def open_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise DeviceError(f"torch cannot train on {name!r}: {reason}") from error
    return torch.device(name)


def train_detector(
    sources: Sequence[Source],
    recipe: Recipe,
    output: Path,
    teacher: str,
    initial_weights: Path | None,
    device_name: str,
    threads: int,
) -> Path:
    """Train in the folder `output`, resuming any run that is there. Returns the manifest."""
    device = open_device(device_name)
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    torch.manual_seed(recipe.seed)
    network = Nano()
    if initial_weights:
        load_weights(network, initial_weights)
    photos, weights = gather(sources, teacher, output / "teacher")
    fit(network, Mosaics(photos, weights, recipe.seed), recipe, output / "checkpoint.pt", device)

    save_weights(network, output / "weights.npz")
    manifest = output / "detector.toml"
    export(network, manifest, any(np.isfinite(photo.faces.landmarks).any() for photo in photos))
    return manifest
