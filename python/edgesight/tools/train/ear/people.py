"""The people of a training folder, split into those to learn from and those to validate on."""

import hashlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from edgesight.core.errors import DataError, ImageError
from edgesight.evaluate.ears import find_people
from edgesight.tools.train.ear.crops import Crop, read_crop
from edgesight.tools.train.pixels import Pixels

EMBEDDING_BATCH = 16
VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class People:
    crops: list[Crop]
    labels: NDArray[np.int64]  # each crop's person, from 0

    def __len__(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    def sample(self, count: int) -> NDArray[np.intp]:
        """At most `count` crops' indices, evenly spread."""
        return np.arange(0, len(self.crops), math.ceil(len(self.crops) / count))

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.labels.tobytes())
        for crop in self.crops:
            digest.update(crop.rgb.tobytes())
        return digest.hexdigest()[:16]


def read_people(folders: Sequence[Sequence[Path]]) -> People:
    crops, labels = [], []
    files = [(person, path) for person, paths in enumerate(folders) for path in paths]
    for person, path in tqdm(files, "reading", unit="image", mininterval=2):
        try:
            crops.append(read_crop(path))
            labels.append(person)
        except ImageError as error:
            tqdm.write(f"skipped {error}", sys.stderr)
    return People(crops, np.unique(labels, return_inverse=True)[1])


def split_people(folder: Path, validation_people: int | None) -> tuple[People, People]:
    """The validation people are evenly spread through the sorted names, whatever the seed, so
    that a run which goes on from another holds out the same ones."""
    folders = list(find_people(folder).values())
    count = validation_people or max(2, round(VALIDATION_SHARE * len(folders)))
    if len(folders) < count + 2:
        raise DataError(
            f"{folder} has {len(folders)} people, but it takes {count} to validate on "
            "and at least 2 to train on"
        )
    held_out = {(2 * n + 1) * len(folders) // (2 * count) for n in range(count)}
    training = read_people([paths for n, paths in enumerate(folders) if n not in held_out])
    validation = read_people([folders[n] for n in sorted(held_out)])
    for kind, people in (("training", training), ("validation", validation)):
        if not 2 <= len(people) < len(people.crops):
            raise DataError(
                f"{folder} needs 2 {kind} people with readable images, and one with several"
            )
    return training, validation


def as_batch(views: Sequence[Pixels], device: torch.device) -> Tensor:
    pixels = torch.as_tensor(np.stack(views), device=device)
    return pixels.float().div_(127.5).sub_(1).permute(0, 3, 1, 2)


@torch.no_grad()
def embed(network: nn.Module, views: Sequence[Pixels], device: torch.device) -> Tensor:
    network.eval()
    batches = (views[n : n + EMBEDDING_BATCH] for n in range(0, len(views), EMBEDDING_BATCH))
    return torch.cat([network(as_batch(batch, device)).cpu() for batch in batches])
