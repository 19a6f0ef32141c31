"""How often default galleries accept strangers and miss members: the model card's tables.

Each of PEOPLE has one subfolder for each person, and none of them trained the model or fitted its
matching data. Nor did the faces and scenes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import click
import edgesight as es
import numpy as np
from edgesight.evaluate.ears.fitting import embed_each
from edgesight.evaluate.ears.galleries import GalleryErrors, Trials
from edgesight.evaluate.ears.poor_images import Camera, random_part
from edgesight.tasks.recognizer import DEFAULT_MODEL
from PIL import Image

from benchmarks.ears import pictures

CAMERAS = {
    "Gray": Camera(gray=True),
    "Dim: half the light": Camera(0.5, 2),
    "Dim: a quarter, with noise": Camera(0.25, 5),
    "Dim: a fifth, without": Camera(0.2),
    "Dark: a tenth, with noise": Camera(0.1, 4),
    "Defocused by 1.5%": Camera(defocus=0.015),
    "Defocused by 2.5%": Camera(defocus=0.025),
    "Defocused by 5%": Camera(defocus=0.05),
    "Defocused by 10%": Camera(defocus=0.1),
}
ENROLMENTS = ("1", "3", "5", "5 near-identical")
BURSTS = 3  # images of each person that get near-identical copies
OTHERS, OTHERS_EACH = 640, 20

Results = dict[str, list[GalleryErrors | None]]  # by enrolment: verify, and identify twice


class Collection:
    def __init__(self, ears: es.EarRecognizer, crops: list[Image.Image], people: Sequence[object]):
        self.ears, self.crops, self.people = ears, crops, np.array(people)
        self.rng = np.random.default_rng(0)
        count = len(set(people))
        self.sizes = (1, 10, 30) if count > 30 else (1, 10, count - 1)

    def seen_by(self, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
        """Each image's embedding, and those of five frames of a still person."""
        rows = embed_each(self.ears, (camera(crop, self.rng) for crop in self.crops))
        bursts = np.full((len(rows), 5, rows.shape[1]), np.nan, np.float32)
        for person in np.unique(self.people):
            for n in np.flatnonzero(self.people == person)[:BURSTS]:
                frames = (random_part(self.crops[n], 0.96, self.rng) for _ in range(5))
                bursts[n] = embed_each(self.ears, (camera(x, self.rng) for x in frames))
        return rows, bursts

    def errors(self, rows: np.ndarray, bursts: np.ndarray, probes: np.ndarray) -> Results:
        apart, alike = (Trials(self.ears, rows, self.people, probes, x) for x in (None, bursts))
        cases = zip(ENROLMENTS, ((apart, 1), (apart, 3), (apart, 5), (alike, 1)), strict=True)
        return {name: [x.errors(size, n) for size in self.sizes] for name, (x, n) in cases}

    def refused(self, rows: np.ndarray) -> str:
        return f"{1 - Trials(self.ears, rows, self.people).can_ask.mean():.1%}"


def worst(*results: Results) -> str:
    cases = [x for result in results for row in result.values() for x in row if x]
    return f"{max(x.strangers_accepted for x in cases):.2%}"


def missed(errors: GalleryErrors | None) -> str:
    return f"{errors.members_missed:.0%}" if errors else ""


def flat_parts(photos: Iterator[Image.Image], rng: np.random.Generator) -> Iterator[Image.Image]:
    """Walls, floors and sky: the plainest of each photo's parts."""
    for photo in photos:
        corners = rng.uniform(0, 0.75, (12, 2)) * photo.size
        parts = [photo.crop((*x, *(x + np.multiply(photo.size, 0.25)))) for x in corners]
        yield min(parts, key=lambda part: np.asarray(part.convert("L")).std())


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for cells in (header, None, *rows):
        click.echo(f"| {' | '.join(cells)} |" if cells else "|---" * len(header) + "|")
    click.echo()


@click.command(help=__doc__)
@click.argument("folders", metavar="PEOPLE...", nargs=-1, required=True, type=pictures.FOLDER)
@click.option("--faces", type=pictures.FOLDER, help="Portraits, to enrol as ears.")
@click.option("--scenes", type=pictures.FOLDER, help="Photos of anything else, likewise.")
@click.option("--each", default=40, show_default=True, help="The most images of one person.")
@click.option("--model", "-m", default=DEFAULT_MODEL, help="A name, manifest or bundle.")
def main(
    folders: list[Path], faces: Path | None, scenes: Path | None, each: int, model: str
) -> None:
    ears, rng = es.EarRecognizer(model), np.random.default_rng(0)
    good, poor = [], {name: [name] for name in ("Good", *CAMERAS)}
    for folder in folders:
        collection = Collection(ears, *pictures.ears(folder, each, rng))
        rows, bursts = collection.seen_by(Camera())
        results = collection.errors(rows, bursts, rows)
        for enrolment, errors in results.items():
            strangers = [f"{x.strangers_accepted:.2%}" if x else "" for x in errors]
            misses = [missed(x) if enrolment.isdigit() else "" for x in errors[:2]]
            good.append([folder.name, enrolment, *strangers, *misses])
        poor["Good"].append(
            f"{worst(results)} / {collection.refused(rows)} / {missed(results['5'][0])}"
        )
        for name, camera in CAMERAS.items():
            spoilt, spoilt_bursts = collection.seen_by(camera)
            only_probes = collection.errors(rows, bursts, spoilt)
            both = collection.errors(spoilt, spoilt_bursts, spoilt)
            cell = worst(only_probes, both), collection.refused(spoilt), missed(only_probes["5"][0])
            poor[name].append(" / ".join(cell))
    calls = ("`verify`", "`identify` among 10", "among 30")
    print_table(
        ("People", "Images", f"Strangers: {calls[0]}", *calls[1:], f"Missed: {calls[0]}", calls[1]),
        good,
    )
    print_table(("Images", *(x.name for x in folders)), list(poor.values()))

    others = {}
    if faces:
        others["Faces"] = list(pictures.photos(faces, OTHERS, rng))
        others["Faces, cut tightly"] = list(islice(pictures.faces(faces, rng), 0, 2 * OTHERS, 2))
        others["Parts of those"] = [random_part(x, 0.5, rng) for x in others["Faces, cut tightly"]]
    if scenes:
        others["Scenes"] = list(pictures.photos(scenes, OTHERS, rng))
        others["Walls and other flat parts"] = list(flat_parts(iter(others["Scenes"]), rng))
    table = []
    for name, crops in others.items():
        collection = Collection(ears, crops, np.arange(len(crops)) // OTHERS_EACH)
        rows, bursts = collection.seen_by(Camera())
        table.append([name, collection.refused(rows), worst(collection.errors(rows, bursts, rows))])
    if table:
        print_table(("Enrolled as ears", "Refused", "Strangers accepted"), table)


if __name__ == "__main__":
    main()
