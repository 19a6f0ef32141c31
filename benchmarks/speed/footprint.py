"""Memory and start-up of a packed model, each in a fresh process. Linux only."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import click
import numpy as np
from edgesight.core.tables import format_table
from edgesight.zoo.bundles import cached_bundle
from edgesight.zoo.catalog import find_manifest

from benchmarks.timing import describe_machine, load_photos, photos_option

_PROGRAM = """
import sys, time, numpy
model, frame, count = sys.argv[1], numpy.load(sys.argv[2]), int(sys.argv[3])
start = time.perf_counter()
if count:
    import edgesight
    detector = edgesight.Detector(model)
    for _ in range(count):
        detector.detect(frame)
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def run(model: str, frame: Path, count: int) -> tuple[float, float]:
    """Milliseconds from just before `import edgesight`, and peak megabytes."""
    command = [sys.executable, "-c", _PROGRAM, model, str(frame), str(count)]
    seconds, kilobytes = subprocess.run(command, capture_output=True, check=True).stdout.split()
    return 1e3 * float(seconds), int(kilobytes) * 1024 / 1e6


@click.command(help=__doc__)
@photos_option
@click.option("--model", default="yunet-n", show_default=True)
def main(photos: Path, model: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        packed, small, large = (Path(scratch, x) for x in ("model.esb", "small.npy", "large.npy"))
        packed.write_bytes(cached_bundle(find_manifest(model)))
        np.save(small, load_photos(photos, (640, 480))[0])
        np.save(large, load_photos(photos, (1920, 1080))[0])
        rows = []
        for label, source in (("packed", str(packed)), ("by name, cached", model)):
            start_up = median(run(source, small, 1)[0] for _ in range(9))
            memory = run(source, large, 20)[1] - run(source, large, 0)[1]
            rows.append((label, f"{start_up:.1f}", f"{memory:.1f}"))
    header = (model, "import to first VGA result, ms", "1080p peak above numpy and the frame, MB")
    click.echo(describe_machine() + "\n\n" + format_table(header, rows))


if __name__ == "__main__":
    main()
