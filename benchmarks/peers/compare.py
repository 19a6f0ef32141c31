"""edgesight against other runtimes, from a BGR frame to boxes, on one thread."""

from __future__ import annotations

import contextlib
import logging
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import click
import edgesight as es
import numpy as np
from edgesight._core import Task
from edgesight.cli.common import parse_size
from edgesight.core.geometry import box_overlaps
from edgesight.core.tables import format_table
from edgesight.zoo.inspection import task_of
from edgesight.zoo.locations import zoo_folder

from benchmarks.peers.pipeline import BaseJob, Job
from benchmarks.peers.runtimes import PEERS, NotApplicableError, Peer, Start
from benchmarks.timing import alternate, describe_machine, load_photos, photos_option

_BASELINE = "onnxruntime fp32"


def start_peers(
    job: BaseJob, frames: list[Any], wanted: tuple[str, ...], known: dict[str, Start] = PEERS
) -> dict[str, Peer]:
    peers = {}
    for name, start in known.items():
        if wanted and not name.startswith(wanted):
            continue
        try:
            with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
                peers[name] = start(job, frames, Path(scratch))
        except (ImportError, NotApplicableError, es.DeviceError) as reason:
            click.echo(f"skipping {name}: {reason}", err=True)
    if not peers:
        raise click.ClickException("no peer can run here; install at least onnxruntime")
    return peers


def agreement(found: list[Any], expected: list[Any]) -> str:
    """The share of the fp32 engine's faces that a contender finds too."""
    pairs = zip(found, expected, strict=True)
    hits = np.concatenate([box_overlaps(b, a).max(1, initial=0) > 0.5 for a, b in pairs])
    return f"{hits.mean():.0%}" if hits.size else "-"


def compare(job: Job, frames: list[Any], wanted: tuple[str, ...], seconds: float) -> list[str]:
    """Prints every contender, and returns a row of the summary."""
    ours = {
        f"edgesight {x}": es.Detector(job.name, precision=x, size="published")
        for x in ("fp32", "int8")
    }
    peers = start_peers(job, frames, wanted)
    contenders: dict[str, Any] = {x: lambda f, d=d: d.detect(f).xyxy for x, d in ours.items()}
    contenders |= peers
    whole = alternate(contenders, frames, seconds)
    prepared = {name: peer.prepare(frames[0]) for name, peer in peers.items()}
    bare = {x: lambda _, x=x: peers[x].infer(prepared[x]) for x in peers}
    network = alternate(bare, range(4), seconds / 4)
    network |= {x: median(d.profile(f, runs=3).network_ms for f in frames) for x, d in ours.items()}

    found = {name: [run(frame) for frame in frames] for name, run in contenders.items()}
    int8, fp32 = whole["edgesight int8"], whole["edgesight fp32"]
    rows = [
        (
            x,
            f"{ms:.3f}",
            f"{network[x]:.3f}",
            f"{ms / int8:.2f}",
            agreement(found[x], found["edgesight fp32"]),
        )
        for x, ms in whole.items()
    ]
    size = "x".join(map(str, job.frame_size))
    header = (f"{job.name} {size}", "ms", "network ms", "x int8", "same faces")
    click.echo(format_table(header, rows) + "\n")
    best = min(peers, key=whole.__getitem__)
    plain = (
        [f"{whole[_BASELINE]:.2f}", f"{whole[_BASELINE] / fp32:.2f}"]
        if _BASELINE in peers
        else ["-"] * 2
    )
    fastest = [best, f"{whole[best]:.2f}", f"{whole[best] / int8:.2f}"]
    return [job.name, size, f"{int8:.2f}", *fastest, f"{fp32:.2f}", *plain]


@click.command(help=__doc__)
@photos_option
@click.option("--model", "models", multiple=True, help="Default: the zoo's detectors.")
@click.option("--size", "sizes", multiple=True, type=parse_size, default=["640x480"], metavar="WxH")
@click.option("--peer", "wanted", multiple=True, help="Only peers whose names start with this.")
@click.option("--seconds", default=8.0, help="Timing for each model and size.")
def main(
    photos: Path,
    models: tuple[str, ...],
    sizes: list[tuple[int, int]],
    wanted: tuple[str, ...],
    seconds: float,
) -> None:
    logging.disable(logging.WARNING)
    click.echo(describe_machine() + "\n")
    zoo = sorted(path.stem for path in zoo_folder().glob("*.toml"))
    summary = [
        compare(Job(model, size), load_photos(photos, size), wanted, seconds)
        for model in models or [name for name in zoo if task_of(name) == Task.BOXES]
        for size in sizes
    ]
    header = [
        "model",
        "frame",
        "int8 ms",
        "fastest peer",
        "ms",
        "ratio",
        "fp32 ms",
        _BASELINE,
        "ratio",
    ]
    click.echo(format_table(header, summary))


if __name__ == "__main__":
    main()
