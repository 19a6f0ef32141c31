"""Samples of ears, faces and scenes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click
import edgesight as es
import numpy as np
from edgesight.evaluate.ears import find_people
from edgesight.evaluate.ears.fitting import open_small
from edgesight.media.images import find_images, read_image
from PIL import Image

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def shuffled(paths: list[Path], rng: np.random.Generator) -> list[Path]:
    return [paths[n] for n in rng.permutation(len(paths))]


def ears(folder: Path, each: int, rng: np.random.Generator) -> tuple[list[Image.Image], list[str]]:
    """Up to so many crops of each person, and whose they are."""
    people = find_people(folder)
    owners = {x: name for name, paths in people.items() for x in shuffled(paths, rng)[:each]}
    return [open_small(path) for path in owners], list(owners.values())


def photos(folder: Path, count: int, rng: np.random.Generator) -> Iterator[Image.Image]:
    return map(open_small, shuffled(list(find_images([folder])), rng)[:count])


def faces(folder: Path, rng: np.random.Generator) -> Iterator[Image.Image]:
    """Each photo's largest faces, cut out once tightly and once loosely."""
    detector = es.Detector("yunet-n", min_face=60)
    for path in shuffled(list(find_images([folder])), rng):
        pixels = read_image(path)
        photo, boxes = Image.fromarray(pixels), detector.detect(pixels, "rgb").xyxy
        for box in boxes[boxes[:, 2] - boxes[:, 0] > 70][:3]:
            centre, side = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).mean()
            for reach in side * rng.uniform((0.45, 0.8), (0.8, 1.2)):
                yield photo.crop((*(centre - reach), *(centre + reach)))
