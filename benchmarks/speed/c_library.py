"""A frame through the C library against the same frame through Python, on one thread."""

from __future__ import annotations

import sys
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path

import click
import edgesight as es
from edgesight.core.tables import format_table
from edgesight.tasks.recognizer import DEFAULT_MODEL
from edgesight.zoo.bundles import cached_bundle
from edgesight.zoo.catalog import find_manifest

from benchmarks.timing import alternate, describe_machine, load_photos, photos_option

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests/helpers"))


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True, resolve_path=True))
@photos_option
@click.option("--seconds", default=2.0, help="Timing for each size.")
def main(library: str, photos: Path, seconds: float) -> None:
    import c_api

    click.echo(describe_machine())
    api, faces, embedding = c_api.Library(library), c_void_p(), (c_float * 512)()
    bundle, ear = (
        (ROOT / "models/nano.esb").read_bytes(),
        cached_bundle(find_manifest(DEFAULT_MODEL)),
    )
    python, detector = es.Detector(bundle), api.detector(api.model(bundle))
    ears, recognizer = es.EarRecognizer(ear), api.recognizer(api.model(ear))
    detecting = {
        "C": lambda frame: api.call("detect", detector, frame[1], byref(faces)),
        "Python": lambda frame: python.detect(frame[0]),
    }
    embedding_one = {
        "C": lambda crop: api.call(
            "embed", recognizer, crop[1], embedding, c_size_t(len(embedding))
        ),
        "Python": lambda crop: ears.embed(crop[0]),
    }
    rows = []
    for job, contenders, sizes in (
        ("faces", detecting, ((160, 120), (640, 480), (1920, 1080), (4000, 3000))),
        ("ear", embedding_one, ((70, 105), (500, 750))),
    ):
        for size in sizes:
            frames = [(x, byref(c_api.image("bgr", x))) for x in load_photos(photos, size)]
            times = alternate(contenders, frames, seconds).values()
            rows.append((job, "x".join(map(str, size)), *(f"{ms:.3f}" for ms in times)))
    click.echo(format_table(("ms", "image", "C", "Python"), rows))


if __name__ == "__main__":
    main()
