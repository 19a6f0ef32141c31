"""A folder of photos, against a loop of cv2.imread and FaceDetectorYN with the same model.

Both have the same cores. OpenCV gets them in two ways: its own threads, and a loop on each.
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import click
import cv2
import edgesight as es
import numpy as np
from edgesight.cli.common import parse_size
from edgesight.core.tables import format_table
from edgesight.core.workers import ObjectPool, map_in_order, usable_cores
from edgesight.media.images import find_images
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.weights import read_weights

from benchmarks.timing import describe_machine


class OpenCvDetector:
    """Photos past the cap are shrunk as edgesight shrinks them, which is in OpenCV's favour."""

    def __init__(self, model: str, like: es.Detector) -> None:
        weights = str(read_weights(find_manifest(model))[0])
        limits = like.score_threshold, like.nms_threshold
        self._detector = cv2.FaceDetectorYN.create(weights, "", (320, 320), *limits)
        self._plan = like.plan

    def __call__(self, image: Any) -> Any:
        """A row for each face: left, top, width, height and the landmarks."""
        whole = image.shape[1::-1]
        size = self._plan(*whole).passes[0].content[2:]
        self._detector.setInputSize(size)
        faces = self._detector.detect(image if size == whole else cv2.resize(image, size))[1]
        return np.zeros((0, 14)) if faces is None else faces[:, :14] * whole[0] / size[0]


def opencv_loop(model: str, paths: list[Path], loops: int, detector: es.Detector) -> int:
    cv2.setNumThreads(usable_cores() // loops)
    detectors = ObjectPool(lambda: OpenCvDetector(model, detector))

    def count_faces(path: Path) -> int:
        return len(detectors.call(OpenCvDetector.__call__, cv2.imread(str(path))))

    return sum(map_in_order(count_faces, paths, loops))


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="yunet-s", show_default=True)
@click.option("--count", default=40, show_default=True, help="How many of the photos.")
@click.option("--enlarge", type=parse_size, metavar="WxH", help="Save them at this size first.")
def main(photos: Path, model: str, count: int, enlarge: tuple[int, int] | None) -> None:
    paths, detector, cores = list(find_images([photos])), es.Detector(model), usable_cores()
    paths = paths[:: max(len(paths) // count, 1)][:count]
    contenders: dict[str, Callable[[], int]] = {
        "edgesight": lambda: sum(len(faces) for _, faces in es.detect_files(paths, detector)),
        "OpenCV, one loop": lambda: opencv_loop(model, paths, 1, detector),
    }
    if cores > 1:
        contenders[f"OpenCV, {cores} loops"] = lambda: opencv_loop(model, paths, cores, detector)
    times, faces = {name: [] for name in contenders}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for number, path in enumerate(paths if enlarge else ()):
            paths[number] = Path(scratch, f"{number}.jpg")
            cv2.imwrite(str(paths[number]), cv2.resize(cv2.imread(str(path)), enlarge))
        for name, run in 3 * list(contenders.items()):
            start = time.perf_counter()
            faces[name] = run()
            times[name].append(time.perf_counter() - start)
    ours = median(times["edgesight"])
    rows = [
        [name, f"{len(paths) / median(taken):.1f}", f"{median(taken) / ours:.2f}x", faces[name]]
        for name, taken in times.items()
    ]
    click.echo(f"{describe_machine()}; {cores} cores\n")
    click.echo(format_table(["", "photos a second", "time", "faces"], rows))


if __name__ == "__main__":
    main()
