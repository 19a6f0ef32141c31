"""Times `Gallery.identify`, from image to names, against one NumPy product over the embeddings.

    python -m benchmarks.ears.gallery_speed EAR.jpg [--people 100000]...

The embeddings are random. The image is embedded by the real model.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import click
import edgesight as es
import numpy as np
from edgesight.cli.ear import load_recognizer, recognizer_options
from edgesight.core.tables import format_table
from edgesight.media.images import read_image

from benchmarks.timing import alternate, describe_machine


def milliseconds(function: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return 1e3 * (time.perf_counter() - start)


def measure(
    ears: Any, matrix: Any, people: int, photo: Path, path: Path, model: list[str]
) -> dict[str, str]:
    crop = read_image(photo)[..., ::-1].copy()
    gallery, other, probe = es.Gallery(path, ears), es.Gallery(path, ears), ears.embed(crop)
    with gallery._store.writing(adding=True) as tables:  # one flush for everybody
        for person, rows in enumerate(np.array_split(matrix, people)):
            tables.add(f"person {person}", rows)
    times = {"open": milliseconds(es.Gallery, path, ears)}
    times["first identify"] = milliseconds(gallery.identify, crop)
    contenders = {
        "NumPy product": lambda _: matrix @ probe,
        "identify": gallery.identify,
        "embed": ears.embed,
        "verify": lambda image: gallery.verify("person 0", image),
    }
    times |= alternate(contenders, [crop] * 3, seconds=1)

    rounds = []
    for _ in range(7):
        samples = {}
        for step, change in {
            "enroll": lambda: gallery.enroll("new", crop),
            "another's enroll": lambda: other.enroll("new", crop),
            "remove": lambda: other.remove("new"),
        }.items():
            samples[step] = milliseconds(change)
            samples[f"identify after {step}"] = milliseconds(gallery.identify, crop)
        rounds.append(samples)
    times |= {key: median(x[key] for x in rounds) for key in rounds[0] if key != "another's enroll"}

    for words in (["identify", path, photo], ["enroll", path, "new", photo]):
        command = [sys.executable, "-m", "edgesight", "ear", *words, *model]
        times[f"edgesight ear {words[0]}"] = milliseconds(subprocess.check_output, command)
    product = times["NumPy product"]
    return {
        key: f"{ms:.1f}" + (f" ({ms / product:.2f}x)" if key.startswith("identify") else "")
        for key, ms in times.items()
    }


@click.command(help=__doc__)
@click.argument("photo", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--embeddings", default=100_000)
@click.option("--people", multiple=True, default=[100_000, 20_000, 10], help="Who share them.")
@recognizer_options
def main(photo: Path, embeddings: int, people: list[int], **options: Any) -> None:
    ears = load_recognizer(options)
    matrix = np.random.default_rng(0).standard_normal((embeddings, 512), np.float32)
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    model = [f"--{key}={value}" for key, value in options.items() if value]
    columns = []
    for count in people:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(ears, matrix, count, photo, Path(folder, "people.db"), model))
    click.echo(f"{describe_machine()}\n{ears.name}, {ears.precision}; {embeddings:,} embeddings")
    header = ("ms", *(f"{count:,} people" for count in people))
    click.echo(format_table(header, [(key, *(x[key] for x in columns)) for key in columns[0]]))


if __name__ == "__main__":
    main()
