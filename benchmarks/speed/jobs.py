"""Whole jobs from a JPEG file to their result, on one thread: in Python, against the same job in
OpenCV with the same model, and as a command in a fresh process."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import cv2
import edgesight as es
import numpy as np
from edgesight.core.tables import format_table
from edgesight.media.crops import TEMPLATE
from edgesight.tasks.anonymize.stills import head_of

from benchmarks.speed.folder import OpenCvDetector
from benchmarks.timing import alternate, describe_machine, load_photos, photos_option

MODEL = "yunet-s"
SIZES = ((160, 120), (640, 480), (2048, 1536))
Job = Callable[[str], object]


def our_jobs(detector: es.Detector, output: str) -> dict[str, Job]:
    def read(path: str) -> tuple[Any, es.Detections]:
        return path, detector.detect(path)

    return {
        "boxes": read,
        "aligned crops": lambda path: es.align_faces(*read(path)),
        "marked JPEG": lambda path: es.draw_faces(*read(path)).save(output, quality=92),
        "blurred JPEG": lambda path: es.anonymize(path, detector).save(output, quality=92),
    }


def opencv_jobs(detector: es.Detector, output: str) -> dict[str, Job]:
    usual, wary = (OpenCvDetector(MODEL, x) for x in (detector, detector.for_blurring()))
    template = np.column_stack([TEMPLATE.real, TEMPLATE.imag])

    def align(path: str) -> list[Any]:
        image = cv2.imread(path)
        fits = (cv2.estimateAffinePartial2D(x[4:].reshape(5, 2), template) for x in usual(image))
        return [cv2.warpAffine(image, matrix, (112, 112)) for matrix, _ in fits]

    def mark(path: str) -> None:
        image = cv2.imread(path)
        for face in usual(image).astype(int).tolist():
            cv2.rectangle(image, face[:4], (0, 255, 0), 2)
        cv2.imwrite(output, image, [cv2.IMWRITE_JPEG_QUALITY, 92])

    def blur(path: str) -> None:
        image = cv2.imread(path)
        for x, y, width, height in wary(image)[:, :4].tolist():
            x1, y1, x2, y2 = (max(round(v), 0) for v in head_of((x, y, x + width, y + height)))
            if (head := image[y1:y2, x1:x2]).size:
                means = cv2.resize(head, (4, 4), interpolation=cv2.INTER_AREA)
                head[:] = cv2.resize(means, head.shape[1::-1])
        cv2.imwrite(output, image, [cv2.IMWRITE_JPEG_QUALITY, 92])

    return {
        "boxes": lambda path: usual(cv2.imread(path)),
        "aligned crops": align,
        "marked JPEG": mark,
        "blurred JPEG": blur,
    }


def commands(output: str) -> dict[str, Job]:
    def command(*options: str) -> Job:
        start = sys.executable, "-m", "edgesight", "detect", "-m", MODEL, "--threads=1", *options
        return lambda path: subprocess.run([*start, path], check=True, capture_output=True)

    return {
        "boxes": command(),
        "aligned crops": command("--align", "--crops", f"{output}-crops"),
        "marked JPEG": command("--output", output),
        "blurred JPEG": command("--blur", "--output", output),
    }


@click.command(help=__doc__)
@photos_option
def main(photos: Path) -> None:
    detector, rows = es.Detector(MODEL), []
    with tempfile.TemporaryDirectory() as scratch:
        output = f"{scratch}/output.jpg"
        ours, theirs, fresh = (
            our_jobs(detector, output),
            opencv_jobs(detector, output),
            commands(output),
        )
        for size in SIZES:
            paths = []
            for number, photo in enumerate(load_photos(photos, size, 4)):
                paths.append(f"{scratch}/{number}.jpg")
                cv2.imwrite(paths[-1], photo)
            for job in ours:
                ms, peer = alternate(
                    {"ours": ours[job], "OpenCV": theirs[job]}, paths, 0.5
                ).values()
                (process,) = alternate({job: fresh[job]}, paths[:1], 0).values()
                figures = f"{ms:.2f}", f"{peer / ms:.1f}", f"{process:.0f}"
                rows.append((job, "{}x{}".format(*size), *figures))
    header = "job", "photo", "ms", "times OpenCV's speed", "command, ms"
    click.echo(f"{describe_machine()}\n\n{format_table(header, rows)}")


if __name__ == "__main__":
    main()
