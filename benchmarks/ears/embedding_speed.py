"""edgesight against other runtimes, from a BGR ear crop to its embedding, on one thread."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import click
import edgesight as es
import numpy as np
from edgesight.cli.common import parse_size
from edgesight.core.tables import format_table
from edgesight.tasks.recognizer import DEFAULT_MODEL

from benchmarks.peers.compare import start_peers
from benchmarks.peers.pipeline import EarJob
from benchmarks.peers.runtimes import EAR_PEERS
from benchmarks.timing import alternate, describe_machine, load_photos, photos_option


@click.command(help=__doc__)
@photos_option
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option(
    "--size", "sizes", multiple=True, type=parse_size, default=["70x105", "500x750"], metavar="WxH"
)
@click.option("--peer", "wanted", multiple=True, help="Only peers whose names start with this.")
@click.option("--seconds", default=8.0, help="Timing for each size.")
def main(
    photos: Path, model: str, sizes: list[tuple[int, int]], wanted: tuple[str, ...], seconds: float
) -> None:
    logging.disable(logging.WARNING)
    click.echo(describe_machine())
    job = EarJob(model)
    peers = start_peers(job, load_photos(photos, job.size, 32), wanted, EAR_PEERS)
    ours = {f"edgesight {x}": es.EarRecognizer(model, precision=x).embed for x in ("int8", "fp32")}
    contenders: dict[str, Any] = ours | peers
    for size in sizes:
        crops = load_photos(photos, size)
        times = alternate(contenders, crops, seconds)
        found = {name: np.array([run(x) for x in crops]) for name, run in contenders.items()}
        cosines = {name: (x * found["edgesight fp32"]).sum(1).mean() for name, x in found.items()}
        rows = [
            (name, f"{ms:.3f}", f"{ms / times['edgesight int8']:.2f}", f"{cosines[name]:.4f}")
            for name, ms in times.items()
        ]
        header = ("x".join(map(str, size)), "ms", "x int8", "cosine with fp32")
        click.echo("\n" + format_table(header, rows))


if __name__ == "__main__":
    main()
