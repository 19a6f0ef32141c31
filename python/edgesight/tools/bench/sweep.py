"""Runs cases in rounds of one fresh process each, so that drift shows in every case's spread."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgesight.tools.bench.check import check_answers
from edgesight.tools.bench.plan import TimedModel
from edgesight.tools.bench.process import Failure, OutOfTime, Worker, start_worker
from edgesight.tools.bench.results import Case, Engine, Outcome, Reading, Run, Stages
from edgesight.tools.bench.scenarios import SCENARIOS
from edgesight.tools.bench.scenes import SCENES, fit_images, sample_frame
from edgesight.tools.bench.sensors import Sensors

HANG_SECONDS = 600.0  # beyond the timed seconds; TensorRT takes minutes to build an engine

_NO_TIME = "no time was left in the budget"


@dataclass(frozen=True)
class Effort:
    seconds: float | None = None
    repeats: int | None = None
    budget: float = math.inf

    def seconds_for(self, case: Case) -> float:
        return self.seconds or SCENARIOS[case.scenario][0]

    def repeats_for(self, case: Case) -> int:
        return self.repeats or SCENARIOS[case.scenario][1]


class Sweep:
    def __init__(
        self,
        models: dict[str, TimedModel],
        images: Sequence[Path],
        effort: Effort,
        sensors: Sensors,
        scratch: Path,
    ) -> None:
        self._models, self._images, self._effort = models, images, effort
        self._sensors, self._scratch = sensors, scratch
        self._deadline = time.monotonic() + effort.budget
        self._references: dict[tuple[str, Path], dict[str, Any] | Failure] = {}
        self._costs: dict[Case, float] = {}
        self.outcomes: dict[Case, Outcome] = {}

    def run(self, cases: Sequence[Case], skip_twins: bool) -> Iterator[None]:
        """Fills `outcomes`. Yields once for each repeat of each case, whether it ran or not."""
        for case in cases:
            if not (skip_twins and self._ran_as_auto(case)):
                self.outcomes[case] = Outcome(case, "skipped", _NO_TIME)
                if self._affordable(case):
                    self._repeat(case)
            yield
        for done in range(1, max(map(self._effort.repeats_for, cases))):
            for case in cases:
                if done < self._effort.repeats_for(case):
                    if case in self._costs and self._costs[case] < self._time_left(case):
                        self._repeat(case)
                    yield

    def _ran_as_auto(self, case: Case) -> bool:
        twin = self.outcomes.get(replace(case, precision="auto"))
        return bool(twin and twin.engine and twin.engine.precision == case.precision)

    def _time_left(self, case: Case) -> float:
        """A new case may not use up the repeats that the earlier ones are owed."""
        owed = sum(cost * (self._effort.repeats_for(x) - 1) for x, cost in self._costs.items())
        return self._deadline - time.monotonic() - (0 if case in self._costs else owed)

    def _affordable(self, case: Case) -> bool:
        """Judged by a typical process, of which it needs its repeats and one for a reference."""
        typical = float(np.median(list(self._costs.values()) or [0]))
        return typical * (self._effort.repeats_for(case) + 1) < self._time_left(case)

    def _repeat(self, case: Case) -> None:
        before = self.outcomes[case]
        try:
            reference = self._reference(case)
            start = time.monotonic()
            after = self._measure(before, reference)
            self._costs[case] = time.monotonic() - start
        except Failure as failure:
            cut_short = isinstance(failure, OutOfTime) and self._time_left(case) <= 0
            status = "crashed" if before.runs else failure.status
            after = before if cut_short else replace(before, status=status, message=str(failure))
        self.outcomes[case] = after
        if not after.measured:
            self._costs.pop(case, None)

    def _job(self, case: Case, **fields: Any) -> tuple[dict[str, Any], float]:
        seconds = self._effort.seconds_for(case)
        job = asdict(case) | {"source": self._models[case.model].source, "seconds": seconds}
        job |= {"frames": str(self._frames(case)), "reference": False} | fields
        return job, min(seconds + HANG_SECONDS, self._time_left(case))

    def _frames(self, case: Case) -> Path:
        size = case.width, case.height
        path = self._scratch / f"{case.scene}-{case.width}x{case.height}.npy"
        if not path.exists():
            sample = case.scene in (*SCENES, "ear")
            frames = [sample_frame(case.scene, size)] if sample else fit_images(self._images, size)
            np.save(path, frames)
        return path

    def _reference(self, case: Case) -> dict[str, Any] | Failure:
        """Being first, this process also fills the caches that a cold start may count on."""
        key = case.model, self._frames(case)
        if key not in self._references:
            source = self._models[case.model].reference
            if not source:
                return Failure("refused", "the model that it was made from is not installed")
            job = self._job(case, reference=True, backend="native", device="cpu", threads=1)
            job[0]["source"] = source
            try:
                with start_worker(*job) as worker:
                    self._references[key] = worker.listen()
            except Failure as failure:
                self._references[key] = failure
        return self._references[key]

    def _measure(self, outcome: Outcome, reference: dict[str, Any] | Failure) -> Outcome:
        case = outcome.case
        seconds, sustained = self._effort.seconds_for(case), case.scenario == "sustained"
        job = self._job(case, profile=case.threads == 1 and not outcome.runs)
        with start_worker(*job) as worker:
            worker.listen()
            start = time.monotonic()
            readings = (
                self._watch(worker, start, seconds, min(seconds / 10, 2)) if sustained else []
            )
            worker.listen()
            steady, peak = worker.memory()
            if self._sensors.found and not readings:
                # Power is averaged for longer; under a fixed rate it swings within each frame.
                longer = min(max(seconds / 2, 0.2), 2) if self._sensors.power_sensor else 0
                readings = self._watch(worker, start, longer, 0.07)
            worker.release()
            report = worker.listen()

        run = Run(**report["run"], steady_mb=steady, peak_mb=peak, readings=tuple(readings))
        engine = Engine(*report["engine"])
        stages = Stages(*report["stages"]) if report["stages"] else outcome.stages
        outcome = replace(outcome, engine=engine, stages=stages, runs=(*outcome.runs, run))
        if isinstance(reference, Failure):
            return replace(outcome, status="unchecked", message=f"no reference: {reference}")
        if report["passes"] != reference["passes"]:
            message = "no reference: its size is fixed, and the native engine takes another"
            return replace(outcome, status="unchecked", message=message)
        check = check_answers(report["answers"], reference, engine.precision)
        if check is None:
            return replace(outcome, status="unchecked", message="there was no face to compare")
        if check.passed:
            return replace(outcome, status="ok", message="", check=check)
        message = f"its agreement with portable fp32 is {check.agreement:.4f}, under {check.needed}"
        return replace(outcome, status="wrong", message=message, check=check)

    def _watch(self, worker: Worker, start: float, seconds: float, pause: float) -> list[Reading]:
        if not self._sensors.found:
            return []
        stop = time.monotonic() + seconds
        readings = [self._sensors.read(time.monotonic() - start)]
        while time.monotonic() + pause < stop and worker.alive():
            time.sleep(pause)
            readings.append(self._sensors.read(time.monotonic() - start))
        # The first reading of an energy counter covers the time before the load.
        return readings[1:] or [replace(readings[0], power_w=None)]
