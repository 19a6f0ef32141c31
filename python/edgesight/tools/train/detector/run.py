"""One run from start to end: label, train, export."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from edgesight.tools.train.detector.export import export
from edgesight.tools.train.detector.hints import Hints
from edgesight.tools.train.detector.loop import DetectorRecipe, fit
from edgesight.tools.train.detector.mosaics import Mosaics
from edgesight.tools.train.detector.network import Nano
from edgesight.tools.train.detector.sources import TrainingFolder, gather
from edgesight.tools.train.devices import open_device
from edgesight.tools.train.folder import protect_results
from edgesight.tools.train.weights import load_weights, save_weights


def train_detector(
    sources: Sequence[TrainingFolder],
    recipe: DetectorRecipe,
    output: Path,
    teachers: Sequence[str],
    initial_weights: Path | None,
    device_name: str,
    threads: int,
) -> Path:
    """Train in the folder `output`, resuming any run that is there. Returns the manifest."""
    protect_results(output, "weights.npz", "detector.toml", "detector.onnx")
    device = open_device(device_name, threads)
    torch.manual_seed(recipe.seed)
    network = Nano()
    if initial_weights:
        load_weights(network, initial_weights)
    photos, weights = gather(sources, teachers[0], output / "teacher")
    mosaics = Mosaics(photos, weights, recipe.seed)
    fit(
        network,
        [Hints(teacher) for teacher in teachers],
        mosaics,
        recipe,
        output / "checkpoint.pt",
        device,
    )

    save_weights(network, output / "weights.npz")
    manifest = output / "detector.toml"
    export(network, manifest, any(np.isfinite(photo.faces.landmarks).any() for photo in photos))
    return manifest
