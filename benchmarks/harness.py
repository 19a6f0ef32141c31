"""Checks `edgesight bench` and `edgesight compare` themselves. Linux only; it needs GNU time."""

from __future__ import annotations

import itertools
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median

import click
import numpy as np
from edgesight.cli.common import parse_size
from edgesight.core.tables import format_table
from edgesight.tools.bench.compare import Side, compare_sides
from edgesight.tools.bench.result_files import read_result
from edgesight.tools.bench.results import Result
from edgesight.tools.bench.scenes import sample_frame
from edgesight.tools.bench.summary import summarise

_BARE_LOOP = """
import sys, time, numpy, edgesight
detector, frame = edgesight.Detector(sys.argv[1], backend=sys.argv[2]), numpy.load(sys.argv[3])
detector.detect(frame)
times, stop = [], time.perf_counter() + 0.4
while time.perf_counter() < stop:
    start = time.perf_counter()
    detector.detect(frame)
    times.append(time.perf_counter() - start)
print(1e3 * sorted(times)[len(times) // 2])
"""
_CASES = [
    ("ulfg-slim-320", "native", "128x96"),
    ("yunet-s", "native", "640x480"),
    ("yunet-n", "native", "1920x1080"),
    ("yunet-s", "onnxruntime", "640x480"),
]


def bench(output: Path, *options: str) -> Result:
    command = [sys.executable, "-m", "edgesight", "bench", "--json", str(output), *options]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return read_result(output)


def bare_loop(model: str, backend: str, frame: Path) -> tuple[float, float]:
    """Its own median in ms, and the peak megabytes that GNU time saw."""
    command = ["/usr/bin/time", "-f", "%M", sys.executable, "-c", _BARE_LOOP]
    done = subprocess.run([*command, model, backend, frame], capture_output=True, check=True)
    return float(done.stdout), int(done.stderr.split()[-1]) * 1024 / 1e6


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--rounds", default=5, show_default=True)
def agreement(rounds: int) -> None:
    """The harness against a bare loop under /usr/bin/time. They take turns."""
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        frame, output = Path(scratch, "frame.npy"), Path(scratch, "result.json")
        for model, backend, size in _CASES:
            np.save(frame, sample_frame("photo", parse_size(size)))
            options = "--model", model, "--backend", backend, "--size", size, "--repeats", "1"
            measured = []
            for _ in range(rounds):
                ours = summarise(bench(output, *options).cases[0])
                measured.append((ours.p50_ms, ours.peak_mb, *bare_loop(model, backend, frame)))
            ms, mb, bare_ms, bare_mb = map(median, zip(*measured, strict=True))
            times = f"{ms:.3f}", f"{bare_ms:.3f}", f"{ms / bare_ms - 1:+.1%}"
            memory = f"{mb:.1f}", f"{bare_mb:.1f}", f"{mb / bare_mb - 1:+.1%}"
            rows.append((model, backend, size, *times, *memory))
    header = "model", "back end", "frame", "p50 ms", "bare", "off", "peak MB", "GNU time", "off"
    click.echo(format_table(header, rows))


def slowed(result: Result, factor: float) -> Result:
    cases = []
    for outcome in result.cases:
        runs = [replace(x, samples_ms=[factor * ms for ms in x.samples_ms]) for x in outcome.runs]
        cases.append(replace(outcome, runs=tuple(runs)))
    return replace(result, cases=tuple(cases))


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--runs", default=12, show_default=True, help="How many to add to the folder.")
def drift(folder: Path, runs: int) -> None:
    """Verdicts on every pair of runs of the same code, with one's samples scaled up."""
    present = len(list(folder.glob("*.json")))
    options = "--model", "yunet-s", "--model", "ulfg-slim-320", "--precision", "int8"
    for number in range(present, present + runs):
        bench(folder / f"{number}.json", *options)
    results = list(map(read_result, folder.glob("*.json")))
    verdicts, rows = ("faster", "same", "unclear", "slower"), []
    for factor in (1, 1.1, 1.2, 1.5):
        counts: Counter[str] = Counter()
        for before, after in itertools.permutations(results, 2):
            sides = [Side("before", [before]), Side("after", [slowed(after, factor)])]
            counts.update(row.time.verdict for row in compare_sides(sides, 0.05))
        rows.append((f"{factor - 1:+.0%}", *(counts[x] for x in verdicts)))
    click.echo(f"{len(results)} runs\n" + format_table(("slowed by", *verdicts), rows))


if __name__ == "__main__":
    main()
