"""The fresh process of one case. It imports little, because its memory is being measured.

It reports to `process.Worker`, one line of JSON at a time.
"""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import edgesight as es
from edgesight.backends.loading import loaded_version
from edgesight.tools.bench.scenarios import back_to_back, frames_due, paced

Say = Callable[[dict[str, Any]], None]

_STAGES = ("preparation_ms", "network_ms", "decoding_ms", "nms_ms")
_BATCH_PER_THREAD = 8


class Subject:
    """A detector or a recogniser, behind the same two calls."""

    def __init__(self, job: dict[str, Any], **overrides: Any) -> None:
        options = {key: job[key] for key in ("backend", "device", "precision", "threads")}
        faces = job["kind"] == "face"
        make: Any = es.Detector if faces else es.EarRecognizer
        self.model = make(job["source"], **options | overrides)
        self.one = self.model.detect if faces else self.model.embed
        self.many = self.model.detect_batch if faces else self.model.embed

    def passes(self, frame: Any) -> Any:
        faces = isinstance(self.model, es.Detector)
        return self.model.plan(frame.shape[1], frame.shape[0]).passes if faces else None


def _plain(answer: Any) -> Any:
    """An embedding, or a row for each face: confidence, class, box and landmarks."""
    if not isinstance(answer, es.Detections):
        return answer.tolist()
    return [
        [x.confidence, x.class_id, *x.xyxy.tolist()]
        + ([] if x.landmarks is None else x.landmarks.ravel().tolist())
        for x in answer
    ]


def reference(job: dict[str, Any], say: Say) -> None:
    """The answers to check against. For faces they reach below the model's threshold."""
    try:
        subject = Subject(job, precision="fp32")
    except es.ModelError:  # a bundle may hold int8 alone
        subject = Subject(job, precision="auto")
    one, threshold = subject.one, None
    if job["kind"] == "face":
        threshold = subject.model.score_threshold
        one = subject.model.replace(score_threshold=threshold / 2).detect
    frames = np.load(job["frames"])
    answers = [_plain(one(x)) for x in frames]
    say({"threshold": threshold, "answers": answers, "passes": subject.passes(frames[0])})


def measure(job: dict[str, Any], say: Say) -> None:
    imported = time.time()
    frames = list(np.load(job["frames"]))
    start = time.perf_counter()
    subject = Subject(job)
    loaded = time.perf_counter()
    subject.one(frames[0])
    cold_start = {
        "import_ms": 1e3 * (imported - job["launched"]),
        "load_ms": 1e3 * (loaded - start),
        "first_frame_ms": 1e3 * (time.perf_counter() - loaded),
    }

    batched, seconds, rate = job["scenario"] == "throughput", job["seconds"], job["rate"]
    batch = frames * -(-_BATCH_PER_THREAD * job["threads"] // len(frames))
    work, items, width = (
        (subject.many, [batch], len(batch)) if batched else (subject.one, frames, 1)
    )

    def load(seconds: float, at_least: int = 1) -> Sequence[float]:
        if rate:
            return paced(work, items, seconds, rate)
        return back_to_back(work, items, seconds, at_least)

    released = threading.Thread(target=_await_release, daemon=True)
    released.start()
    back_to_back(work, items, min(seconds / 3, 0.1))
    say({})
    start, cpu_start = time.perf_counter(), time.process_time()
    samples = load(seconds, 1 if batched else 3)
    clocks = {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
    }

    # The same load goes on, untimed, while memory and sensors are read from outside.
    say({})
    while released.is_alive():
        load(0)

    run = cold_start | clocks | {"frames": len(samples) * width}
    if rate:
        due = frames_due(seconds, rate)
        run |= {"due": due, "missed": due - sum(x <= 1 / rate for x in samples)}
    answers = work(batch)[: len(frames)] if batched else map(work, frames)
    version = loaded_version(job["backend"])
    say(
        {
            "run": run | {"samples_ms": [float(f"{1e3 * x / width:.5g}") for x in samples]},
            "answers": list(map(_plain, answers)),
            "passes": subject.passes(frames[0]),
            "engine": (subject.model.precision, subject.model.isa, version),
            "stages": _profile(subject, frames, np.median(samples)) if job["profile"] else None,
        }
    )


def _await_release() -> None:
    if not os.read(0, 1):  # the harness was killed, and an hour's load must not outlive it
        os._exit(1)


def _profile(subject: Subject, frames: Sequence[Any], seconds: float) -> list[float]:
    runs = min(max(int(0.1 / seconds / len(frames)), 1), 20)
    profiles = [subject.model.profile(frame, runs=runs) for frame in frames]
    return [float(np.median([getattr(x, stage) for x in profiles])) for stage in _STAGES]


def main(request: str) -> None:
    job = json.loads(request)
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for a report

    def say(fields: dict[str, Any]) -> None:
        print(json.dumps(fields), file=channel, flush=True)

    try:
        (reference if job["reference"] else measure)(job, say)
    except es.EdgesightError as error:
        say({"refused": str(error)})
