"""How far resident memory moves after the first 1,000 frames or images of a long run.

video: a file through `stream`, in which faces come and go. sizes: frames of 200 sizes through
`detect`. folder: image files through `edgesight detect --json`.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import cv2
import edgesight as es
import numpy as np
import psutil
from edgesight.media.images import SAMPLE_PHOTO

SETTLED = 1000
# Each yields the process to watch, and the number of faces in one frame.
Run = Iterator[tuple[int | None, int]]


def head(size: tuple[int, int]) -> Any:
    return cv2.resize(
        cv2.imread(str(SAMPLE_PHOTO))[30:210, 130:310], size, None, 0, 0, cv2.INTER_AREA
    )


def video(count: int, scratch: Path, size: tuple[int, int], threads: int) -> Run:
    path, face = scratch / "long.avi", head(size)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), 5, size)
    for index in range(count):
        writer.write(face * np.uint8(index % 30 < 20))
    writer.release()
    for frame in es.stream(path, es.Detector(threads=threads)):
        yield None, len(frame.faces)


def sizes(count: int, scratch: Path, size: tuple[int, int], threads: int) -> Run:
    canvas, detector = (
        np.zeros((size[1] + 100, size[0] + 200, 3), np.uint8),
        es.Detector(threads=threads),
    )
    canvas[: size[1], : size[0]] = head(size)
    for index in range(count):
        step = index * 73 % 200
        yield None, len(detector.detect(canvas[: size[1] + step * 37 % 100, : size[0] + step]))


def folder(count: int, scratch: Path, size: tuple[int, int], threads: int) -> Run:
    """One flat folder, the worst case, since its names are held to be sorted."""
    for index in range(count):
        if index % 10_000 == 0:  # file systems limit a file's links
            cv2.imwrite(str(first := scratch / f"{index:07}.jpg"), head(size))
        else:
            (scratch / f"{index:07}.jpg").hardlink_to(first)
    command = [
        sys.executable,
        "-m",
        "edgesight",
        "detect",
        scratch,
        "--json",
        f"--threads={threads}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        for line in child.stdout or ():
            yield child.pid, line.count(b'"box"')


@click.command(help=__doc__)
@click.argument("kind", type=click.Choice(["video", "sizes", "folder"]))
@click.option("--count", default=100_000, type=click.IntRange(min=2 * SETTLED), show_default=True)
@click.option("--size", default=(64, 64), type=(int, int), show_default=True)
@click.option("--threads", default=1, show_default=True)
def main(kind: str, count: int, size: tuple[int, int], threads: int) -> None:
    run, faces, samples = {"video": video, "sizes": sizes, "folder": folder}[kind], 0, []
    with tempfile.TemporaryDirectory() as scratch:
        for done, (process, found) in enumerate(run(count, Path(scratch), size, threads), 1):
            faces += found
            if done % SETTLED == 0 and not (process and done == count):  # it may have ended
                samples.append(psutil.Process(process).memory_info().rss / 1e6)
    result = {"count": done, "faces": faces, "settled_mb": round(samples[0], 2)}
    click.echo(json.dumps(result | {"largest_growth_mb": round(max(samples) - samples[0], 2)}))


if __name__ == "__main__":
    main()
