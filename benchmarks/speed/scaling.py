"""What default sizing costs, and what a second core gains."""

from __future__ import annotations

import multiprocessing
import time
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

import click
import edgesight as es
from edgesight.core.tables import format_table

from benchmarks.timing import alternate, describe_machine, load_photos, photos_option

_TURN_SECONDS = 0.4


def frames_a_second(run: Any, frames: list[Any]) -> float:
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _TURN_SECONDS:
        run(frames)
        count += len(frames)
    return count / elapsed


def one_by_one(detector: es.Detector) -> Any:
    return lambda frames: [detector.detect(frame) for frame in frames]


def serve(detector: es.Detector, frames: list[Any], pipe: Connection) -> None:
    while pipe.recv():
        pipe.send(frames_a_second(one_by_one(detector), frames))


def two_cores(model: str, frames: list[Any]) -> list[float]:
    """Frames a second of two processes, of two threads on each frame, and of detect_batch."""
    context, pipes = multiprocessing.get_context("spawn"), []
    for _ in range(2):
        ours, theirs = context.Pipe()
        context.Process(
            target=serve, args=(es.Detector(model), frames, theirs), daemon=True
        ).start()
        pipes.append(ours)
    threaded, turns = es.Detector(model, threads=2), []
    for _ in range(8):
        for pipe in pipes:
            pipe.send(True)
        separate = sum(pipe.recv() for pipe in pipes)
        together = frames_a_second(one_by_one(threaded), frames)
        turns.append((separate, together, frames_a_second(threaded.detect_batch, frames * 4)))
    for pipe in pipes:
        pipe.send(False)
    return [median(rates) for rates in zip(*turns[1:], strict=True)]


@click.command(help=__doc__)
@photos_option
@click.option("--model", "models", multiple=True, default=["yunet-n", "yunet-s"])
def main(photos: Path, models: list[str]) -> None:
    rows = []
    for model in models:
        for size in ((640, 480), (1920, 1080)):
            frames = load_photos(photos, size)
            sizings = {x: es.Detector(model, size=x).detect for x in ("published", "auto")}
            published, auto = alternate(sizings, frames, 2).values()
            separate, together, batch = two_cores(model, frames)
            shares = [f"{x:.0%}" for x in (together / separate, batch / separate)]
            cost = f"{auto / published - 1:+.1%}"
            rows.append(
                [model, f"{size[0]}x{size[1]}", f"{auto:.2f}", cost, f"{separate:.0f}", *shares]
            )
    header = (
        "model",
        "frame",
        "default ms",
        "over published",
        "2 processes FPS",
        "2 threads",
        "batch",
    )
    click.echo(describe_machine() + "\n\n" + format_table(header, rows))


if __name__ == "__main__":
    main()
