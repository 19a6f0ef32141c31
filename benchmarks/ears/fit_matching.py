"""Prints the `[embedding.matching]` table for an ear model's manifest.

Each of PEOPLE has one subfolder for each person. None of them trained the model, and none may
serve to test it afterwards.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import click
import edgesight as es
import numpy as np
from edgesight.evaluate.ears.fitting import fit_matching, matching_toml
from edgesight.evaluate.ears.poor_images import Camera, Pixels, random_part
from edgesight.tasks.recognizer import DEFAULT_MODEL
from PIL import Image

from benchmarks.ears import pictures

CAMERAS = (*[Camera()] * 3, Camera(0.3, 3), Camera(defocus=0.02), Camera(gray=True))


@click.command(help=__doc__)
@click.argument("folders", metavar="PEOPLE...", nargs=-1, required=True, type=pictures.FOLDER)
@click.option("--faces", type=pictures.FOLDER, required=True, help="Photos with faces in them.")
@click.option("--portraits", type=pictures.FOLDER, required=True, help="Crops of one face each.")
@click.option("--scenes", type=pictures.FOLDER, required=True, help="Photos of anything else.")
@click.option("--model", "-m", default=DEFAULT_MODEL, help="A name or a manifest.")
def main(folders: list[Path], faces: Path, portraits: Path, scenes: Path, model: str) -> None:
    rng = np.random.default_rng(0)

    def through_any_camera(crops: Iterable[Image.Image]) -> Iterator[Pixels]:
        return (CAMERAS[rng.integers(len(CAMERAS))](crop, rng) for crop in crops)

    crops = [crop for folder in folders for crop in pictures.ears(folder, 30, rng)[0]]
    parts = (
        random_part(photo, least, rng)
        for photo in pictures.photos(scenes, 1000, rng)
        for least in (0.9, 0.15)
    )
    close = (random_part(x, 0.4, rng) for x in pictures.photos(portraits, 3000, rng))
    all_faces = chain(islice(pictures.faces(faces, rng), 2000), close)
    others = [(6, through_any_camera(parts)), (10, through_any_camera(all_faces))]
    click.echo(matching_toml(fit_matching(es.EarRecognizer(model), crops, others)), nl=False)


if __name__ == "__main__":
    main()
