"""How often galleries accept strangers, and miss their own people, at the default threshold.

    python benchmarks/ear_strangers.py PEOPLE/

PEOPLE has one subfolder for each person, and none of them trained the model or set its
thresholds. Each trial enrols random images of random people in a real gallery, which gives the
threshold. Their other images ask as members, and everybody else's as strangers.
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import click
import edgesight as es
import numpy as np
from edgesight.cli.ear import each_readable, load_recognizer, recognizer_options
from edgesight.evaluate.ears import find_people
from edgesight.tables import format_table


def trial(
    ears: Any, paths: list[Path], rows: Any, people: Any, members: Any, images: int, rng: Any
) -> list[float]:
    """The threshold, and the shares of strangers accepted, members missed and members misnamed."""
    enrolled = np.array([rng.permutation(np.flatnonzero(people == x))[:images] for x in members])
    with tempfile.TemporaryDirectory() as folder, es.Gallery(Path(folder, "db"), ears) as gallery:
        for person, chosen in zip(members, enrolled, strict=True):
            gallery.enroll_embeddings(str(person), rows[chosen])
        (answer,) = gallery.identify(paths[probe := rng.integers(len(rows))], k=1)
    # One product scores all images, and the gallery's answer for one of them checks it.
    scores = (rows[enrolled.ravel()] @ rows.T).reshape(*enrolled.shape, -1).max(1)
    assert abs(scores[:, probe].max() - answer.score) < 1e-4
    accepted, right = scores.max(0) > answer.threshold, members[scores.argmax(0)] == people
    asking = np.isin(people, members)
    strangers = ~asking
    asking[enrolled] = False
    missed, misnamed = ~(accepted & right)[asking], (accepted & ~right)[asking]
    return [answer.threshold, accepted[strangers].mean(), missed.mean(), misnamed.mean()]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--people", "sizes", multiple=True, default=[1, 10, 30], help="In a gallery.")
@click.option("--images", multiple=True, default=[5], help="Enrolled for each person.")
@click.option("--enrolments", default=400, help="People enrolled over all of a row's trials.")
@recognizer_options
def main(
    folder: Path, sizes: list[int], images: list[int], enrolments: int, **options: Any
) -> None:
    ears = load_recognizer(options)
    owners = {x: n for n, paths in enumerate(find_people(folder).values()) for x in paths}
    embedded = dict(each_readable(ears.embed, list(owners), options["threads"]))
    paths, rows = list(embedded), np.array(list(embedded.values()))
    people = np.array([owners[x] for x in paths])
    counts, rng, table = np.bincount(people), np.random.default_rng(0), []
    for count in images:
        eligible = np.flatnonzero(counts > count)
        for size in sizes:
            if size > len(eligible) or size >= np.count_nonzero(counts):
                click.echo(
                    f"Too few for {size} people with {count} images, and a stranger", err=True
                )
                continue
            # Everybody takes as many turns in the gallery as everybody else.
            rounds, used = -(-enrolments // len(eligible)), len(eligible) // size * size
            turns = np.vstack(
                [rng.permutation(eligible)[:used].reshape(-1, size) for _ in range(rounds)]
            )
            found = np.array([trial(ears, paths, rows, people, x, count, rng) for x in turns])
            threshold, *shares = found.mean(0)
            table.append(
                [size, count, len(turns), f"{threshold:.3f}", *(f"{x:.2%}" for x in shares)]
            )
    click.echo(f"{ears.name}, {ears.precision}: {len(rows):,} images of {len(counts)} people")
    header = (
        "people",
        "images each",
        "trials",
        "threshold",
        "strangers accepted",
        "missed",
        "misnamed",
    )
    click.echo(format_table(header, table))


if __name__ == "__main__":
    main()
