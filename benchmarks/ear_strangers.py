"""How often galleries accept strangers, and miss their own people, at the default threshold.

    python benchmarks/ear_strangers.py PEOPLE/

PEOPLE has one subfolder for each person, and none of them trained the model or set its
thresholds. Each trial enrols random images of random people. Their other images ask as members,
and everybody else's as strangers. A member is missed unless accepted under the right name.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import edgesight as es
import numpy as np
from edgesight.cli.ear import each_readable, load_recognizer, recognizer_options
from edgesight.core.tables import format_table
from edgesight.evaluate.ears import find_people

HEADER = (
    "people",
    "images each",
    "trials",
    "threshold",
    "strangers accepted",
    "missed",
    "misnamed",
)


def draw(people: Any, eligible: Any, size: int, images: int, trials: int) -> Iterator[Any]:
    """Each trial's enrolled images, a person to a row. People take turns, in whole rounds."""
    rng, per_round = np.random.default_rng(0), len(eligible) // size
    for _ in range(-(-trials // per_round)):
        for members in rng.permutation(eligible)[: per_round * size].reshape(-1, size):
            yield np.array([rng.permutation(np.flatnonzero(people == x))[:images] for x in members])


def real_threshold(ears: Any, rows: Any, enrolled: Any, first_image: Path) -> float:
    """A real gallery's, which depends only on the counts. Its score checks those of `trial`."""
    with tempfile.TemporaryDirectory() as folder, es.Gallery(Path(folder, "db"), ears) as gallery:
        for number, chosen in enumerate(enrolled):
            gallery.enroll_embeddings(str(number), rows[chosen])
        best = gallery.identify(first_image)[0]
    assert abs((rows[enrolled] @ rows[0]).max() - best.score) < 1e-4
    return best.threshold


def trial(rows: Any, people: Any, enrolled: Any, threshold: float) -> list[float]:
    """The shares of strangers accepted, of members missed, and of members taken for another."""
    members = people[enrolled[:, 0]]
    scores = (rows[enrolled.ravel()] @ rows.T).reshape(*enrolled.shape, -1).max(1)
    accepted, right = scores.max(0) > threshold, members[scores.argmax(0)] == people
    asking = np.isin(people, members)
    strangers = ~asking
    asking[enrolled] = False
    missed, misnamed = ~(accepted & right), accepted & ~right
    return [accepted[strangers].mean(), missed[asking].mean(), misnamed[asking].mean()]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--people", "sizes", multiple=True, default=[1, 10, 30], help="In a gallery.")
@click.option("--images", multiple=True, default=[5], help="Enrolled for each person.")
@click.option("--trials", default=200, help="For each row, at least.")
@recognizer_options
def main(folder: Path, sizes: list[int], images: list[int], trials: int, **options: Any) -> None:
    ears = load_recognizer(options)
    owners = {x: n for n, paths in enumerate(find_people(folder).values()) for x in paths}
    embedded = dict(each_readable(ears.embed, list(owners), options["threads"]))
    rows, people = np.array(list(embedded.values())), np.array([owners[x] for x in embedded])
    counts, table = np.bincount(people), []
    for size, count in ((size, count) for count in images for size in sizes):
        eligible = np.flatnonzero(counts > count)
        if size > len(eligible) or size >= np.count_nonzero(counts):
            click.echo(f"Too few for {size} people with {count} images, and a stranger", err=True)
            continue
        drawn = list(draw(people, eligible, size, count, trials))
        threshold = real_threshold(ears, rows, drawn[0], next(iter(embedded)))
        shares = np.mean([trial(rows, people, x, threshold) for x in drawn], 0)
        table.append([size, count, len(drawn), f"{threshold:.3f}", *(f"{x:.2%}" for x in shares)])
    click.echo(f"{ears.name}, {ears.precision}: {len(rows):,} images of {len(counts)} people")
    click.echo(format_table(HEADER, table))


if __name__ == "__main__":
    main()
