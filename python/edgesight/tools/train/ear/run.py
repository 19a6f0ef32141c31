"""One run from start to end: read, train, choose the threshold, export."""

import copy
import sys
from pathlib import Path

import numpy as np
import torch

from edgesight.evaluate.ears import false_match_curve, uerc_scores
from edgesight.tasks.gallery.rule import FALSE_MATCH_RATE
from edgesight.tools.train.devices import open_device
from edgesight.tools.train.ear.export import export
from edgesight.tools.train.ear.fit import fit
from edgesight.tools.train.ear.loss import Classifier
from edgesight.tools.train.ear.network import INPUT_SIDE, EdgeEar
from edgesight.tools.train.ear.people import People, embed, split_people
from edgesight.tools.train.ear.recipe import EarRecipe
from edgesight.tools.train.ear.softening import pull_back, soften_last_stage
from edgesight.tools.train.ear.start import first_network, full_network
from edgesight.tools.train.ear.whitening import whiten_head
from edgesight.tools.train.folder import protect_results

CALIBRATION_CROPS = 200
IMPRINTED_CROPS = 8  # of each person
ENOUGH_VALIDATION_PEOPLE = 16


def validate(
    network: EdgeEar, people: People, device: torch.device, title: str
) -> list[tuple[float, float]]:
    """Report the figures, and return the false-match curve."""
    embeddings = embed(network, [crop.plain(INPUT_SIDE) for crop in people.crops], device).numpy()
    scores = uerc_scores(embeddings, people.labels)
    curve = false_match_curve(embeddings, people.labels)
    print(
        f"{title}, on {len(people)} validation people: EER {scores.eer:.4f}, "
        f"rank-1 {scores.rank1:.4f}, threshold {dict(curve)[FALSE_MATCH_RATE]:.3f}",
        file=sys.stderr,
    )
    return curve


def imprint(classifier: Classifier, network: EdgeEar, people: People, device: torch.device) -> None:
    earlier = np.arange(len(people.labels)) - np.searchsorted(people.labels, people.labels)
    chosen = np.flatnonzero(earlier < IMPRINTED_CROPS)
    embeddings = embed(network, [people.crops[n].plain(INPUT_SIDE) for n in chosen], device)
    classifier.imprint(embeddings, torch.as_tensor(people.labels[chosen]))


def train_ear(
    folder: Path,
    recipe: EarRecipe,
    output: Path,
    validation_people: int | None,
    device_name: str,
    threads: int,
) -> Path:
    """Train in the folder `output`, resuming any run that is there. Returns the manifest."""
    protect_results(output, "ear.toml", "ear.onnx", "ear.npz")
    device = open_device(device_name, threads)
    torch.manual_seed(recipe.seed)
    network = first_network(recipe)
    output.mkdir(parents=True, exist_ok=True)
    training, validation = split_people(folder, validation_people)
    if len(validation) < ENOUGH_VALIDATION_PEOPLE:
        print(
            f"a threshold from {len(validation)} validation people is rough: "
            f"{ENOUGH_VALIDATION_PEOPLE} or more make it trustworthy",
            file=sys.stderr,
        )
    classifier = Classifier(len(training), recipe)
    if recipe.fine_tune:
        validate(network.to(device), validation, device, "before training")
        imprint(classifier, network, training, device)

    start = copy.deepcopy(network)
    checkpoints = [output / f"checkpoint-{n + 1}.pt" for n in range(len(recipe.phases))]
    reached = max((n for n, path in enumerate(checkpoints) if path.exists()), default=0)
    for n in range(reached, len(checkpoints)):
        if n == 1 and recipe.softens:
            pull_back(network.stages, start.stages)
        if not recipe.phases[n].narrow:
            network = full_network(network, recipe)
        fit(network, classifier, training, recipe, n, checkpoints[n], device)

    if recipe.softens:
        soften_last_stage(network, full_network(start, recipe))
    if recipe.whitens:
        whiten_head(network, training, device)
    curve = validate(network, validation, device, "after training")
    manifest = output / "ear.toml"
    calibration = [training.crops[n].path for n in training.sample(CALIBRATION_CROPS)]
    export(network, manifest, curve, calibration)
    return manifest
