"""A frame through the C library against the same frame through Python, on one thread."""

from __future__ import annotations

import sys
from ctypes import byref, c_void_p
from pathlib import Path

import click
import edgesight as es
from edgesight.tables import format_table
from timing import alternate, describe_machine, load_photos, photos_option

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True, resolve_path=True))
@photos_option
@click.option("--seconds", default=2.0, help="Timing for each size.")
def main(library: str, photos: Path, seconds: float) -> None:
    import c_api

    click.echo(describe_machine())
    api, bundle = c_api.Library(library), (ROOT / "models/nano.esb").read_bytes()
    python, detector, faces = es.Detector(bundle), api.detector(api.model(bundle)), c_void_p()
    contenders = {
        "C": lambda frame: api.call("detect", detector, frame[1], byref(faces)),
        "Python": lambda frame: python.detect(frame[0]),
    }
    rows = []
    for size in ((160, 120), (640, 480), (1920, 1080)):
        frames = [(x, byref(c_api.image("bgr", x))) for x in load_photos(photos, size)]
        times = alternate(contenders, frames, seconds)
        rows.append(("x".join(map(str, size)), *(f"{ms:.3f}" for ms in times.values())))
    click.echo(format_table(("ms", *contenders), rows))


if __name__ == "__main__":
    main()
