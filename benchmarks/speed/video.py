"""A video's rate against decoding alone and detecting alone, and the gain of tracking mode."""

from __future__ import annotations

import tempfile
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click
import cv2
import edgesight as es
import numpy as np
from edgesight.core.tables import format_table
from edgesight.core.workers import usable_cores

from benchmarks.timing import describe_machine, take_turns

videos_argument = click.argument("videos", nargs=-1, type=click.Path(exists=True, path_type=Path))
models_option = click.option("--model", "models", multiple=True, default=["nano", "yunet-s"])
seconds_option = click.option("--seconds", default=1.0, help="For each row, at least.")


def decoded(path: Path) -> Iterator[Any]:
    capture = cv2.VideoCapture(str(path))
    while (frame := capture.read()[1]) is not None:
        yield frame


def drain(items: Any) -> None:
    deque(items, maxlen=0)


def at_720p(frame: Any) -> Any:
    width = min(round(frame.shape[1] * 720 / frame.shape[0]), 1280)
    left = (1280 - width) // 2
    return np.pad(cv2.resize(frame, (width, 720)), ((0, 0), (left, 1280 - width - left), (0, 0)))


def save(frames: list[Any], path: Path, fps: float) -> Path:
    with es.record(path, fps) as write:
        for index, frame in enumerate(frames):
            write(frame, index / fps)
    return path


def rates(contenders: dict[str, Any], frames: int, seconds: float) -> Any:
    """Frames a second, by contender and round. Each gives an iterator over the whole video.

    Ratios are taken within a round, because a shared host's speed shifts between rounds.
    """
    whole = {name: lambda _, run=run: drain(run()) for name, run in contenders.items()}
    return frames / np.array(list(take_turns(whole, [None], seconds).values()))


@click.group(help=__doc__)
def main() -> None:
    click.echo(f"{describe_machine()}; {usable_cores()} cores\n")


def overlap_row(path: Path, detector: es.Detector, seconds: float, count: int) -> list[str]:
    frames = list(islice(decoded(path), count))
    contenders = {
        "decode": lambda: islice(decoded(path), count),
        "detect": lambda: map(detector.detect, frames),
        "stream": lambda: islice(es.stream(path, detector), count),
    }
    decode, detect, both = found = rates(contenders, len(frames), seconds)
    names = path.name, detector.name, str(detector.threads)
    share = np.median(both / np.minimum(decode, detect))
    return [*names, *(f"{rate:.0f}" for rate in np.median(found, 1)), f"{share:.0%}"]


@main.command()
@videos_argument
@models_option
@seconds_option
@click.option("--threads", default=1)
@click.option("--frames", default=300, show_default=True, help="The most from each video.")
def overlap(
    videos: list[Path], models: list[str], seconds: float, threads: int, frames: int
) -> None:
    """Overlap needs a core for decoding besides the detector's."""
    detectors = [es.Detector(model, threads=threads) for model in models]
    rows = [overlap_row(path, each, seconds, frames) for path in videos for each in detectors]
    header = ["video", "model", "threads", "decoding fps", "detecting", "stream", "of the slower"]
    click.echo(format_table(header, rows))


def tracked(frames: Any, fps: float, detector: es.Detector, scan_every: float) -> Iterator[Any]:
    tracker = es.Tracker(detector, scan_every)
    return (tracker.detect(frame, index / fps) for index, frame in enumerate(frames))


def longest_wait(frames: list[Any], fps: float, detector: es.Detector, scan_every: float) -> float:
    """A copy of the face appears in the padding, on each frame between two scans in turn."""
    x1, y1, x2, y2 = detector.detect(frames[0]).xyxy[0].astype(int)
    newcomer = frames[0][max(y1 - 30, 0) : y2 + 30, x1 - 20 : x2 + 20][:700, :300]
    joined = [frame.copy() for frame in frames[: round(1.5 * fps)]]
    for frame in joined:
        frame[-len(newcomer) :, : newcomer.shape[1]] = newcomer
    waits = []
    for arrival in range(1, round(scan_every * fps) + 3):
        results = tracked(frames[:arrival] + joined[arrival:], fps, detector, scan_every)
        seen = (i for i, faces in enumerate(results) if (faces.xyxy[:, 2] < 300).any())
        waits.append((next(seen, np.inf) - arrival) / fps)
    return max(waits)


def tracking_row(
    frames: list[Any], path: Path, detector: es.Detector, scan_every: float, seconds: float
) -> list[str]:
    fps = es.stream(path).fps
    contenders = {
        "scan": lambda: map(detector.detect, frames),
        "track": lambda: tracked(frames, fps, detector, scan_every),
        "scan the file": lambda: es.stream(path, detector),
        "track the file": lambda: es.stream(path, detector, scan_every=scan_every),
    }
    scan, track, scan_file, track_file = rates(contenders, len(frames), seconds)
    found = [sum(map(len, contenders[name]())) for name in ("track", "scan")]
    return [
        detector.name,
        *(f"{np.median(rate):.0f}" for rate in (scan, track)),
        *(f"{np.median(ratio):.1f}x" for ratio in (track / scan, track_file / scan_file)),
        "{} of {}".format(*found),
        f"{longest_wait(frames, fps, detector, scan_every):.2f}",
    ]


@main.command()
@click.argument("video", type=click.Path(exists=True, path_type=Path))
@models_option
@seconds_option
@click.option("--scan-every", default=0.4, show_default=True)
def tracking(video: Path, models: list[str], seconds: float, scan_every: float) -> None:
    """The video, of one face, is enlarged and padded to 1280x720."""
    frames = [at_720p(frame) for frame in decoded(video)]
    with tempfile.TemporaryDirectory() as scratch:
        path = save(frames, Path(scratch, "720p.mp4"), es.stream(video).fps)
        rows = [tracking_row(frames, path, es.Detector(x), scan_every, seconds) for x in models]
    header = ["model", "scanning fps", "tracking", "gain", "with decoding", "faces", "new face, s"]
    click.echo(format_table(header, rows))


if __name__ == "__main__":
    main()
