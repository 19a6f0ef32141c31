"""A case's figures, worked out from its raw samples."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from edgesight.tools.bench.noise import margin
from edgesight.tools.bench.results import Outcome, Run


@dataclass(frozen=True)
class Summary:
    fps: float
    p50_ms: float
    p50_low_ms: float | None
    p50_high_ms: float | None
    p90_ms: float | None
    p99_ms: float | None
    samples: int
    cold_start_ms: float
    peak_mb: float | None
    steady_mb: float
    cpu_percent: float
    missed_percent: float | None
    slowdown_percent: float | None
    temperature_c: float | None
    clock_mhz: float | None
    throttling: str | None
    power_w: float | None
    energy_mj: float | None


def process_medians(outcome: Outcome) -> list[float]:
    return [float(np.median(run.samples_ms)) for run in outcome.runs]


def starved(outcome: Outcome) -> bool:
    """Whether a loop that never waits got less than one core."""
    if outcome.case.rate or outcome.case.device != "cpu":
        return False
    return sum(x.cpu_seconds for x in outcome.runs) < 0.9 * sum(x.seconds for x in outcome.runs)


def join_flags(states: Iterable[str | None]) -> str | None:
    """All kinds of throttling that were seen, "none", or None without a sensor."""
    flags = {flag for state in states if state for flag in state.split(", ")}
    return ", ".join(sorted(flags - {"none"} or flags)) or None


def summarise(outcome: Outcome) -> Summary:
    runs, scenario = outcome.runs, outcome.case.scenario
    samples = np.concatenate([run.samples_ms for run in runs])
    p50, factor = float(np.median(samples)), margin(process_medians(outcome))
    seconds = sum(run.seconds for run in runs)
    fps = sum(run.frames for run in runs) / seconds
    due = sum(run.due or 0 for run in runs)
    readings = [reading for run in runs for reading in run.readings]
    watts = [x.power_w for x in readings if x.power_w is not None]

    def tail(percent: int) -> float | None:
        # A batch has no latency of its own, and a tail needs a sample in it.
        known = scenario != "throughput" and len(samples) * (100 - percent) >= 100
        return float(np.percentile(samples, percent)) if known else None

    return Summary(
        fps=fps,
        p50_ms=p50,
        p50_low_ms=factor and p50 / factor,
        p50_high_ms=factor and p50 * factor,
        p90_ms=tail(90),
        p99_ms=tail(99),
        samples=len(samples),
        cold_start_ms=median(run.import_ms + run.load_ms + run.first_frame_ms for run in runs),
        peak_mb=max((run.peak_mb for run in runs if run.peak_mb), default=None),
        steady_mb=median(run.steady_mb for run in runs),
        cpu_percent=100 * sum(run.cpu_seconds for run in runs) / seconds,
        missed_percent=100 * sum(run.missed or 0 for run in runs) / due if due else None,
        slowdown_percent=median(map(_slowdown, runs)) if scenario == "sustained" else None,
        temperature_c=max(
            (x.temperature_c for x in readings if x.temperature_c is not None), default=None
        ),
        clock_mhz=min((x.clock_mhz for x in readings if x.clock_mhz), default=None),
        throttling=join_flags(x.throttling for x in readings),
        power_w=fmean(watts) if watts else None,
        energy_mj=1e3 * fmean(watts) / fps if watts else None,
    )


def timeline(run: Run, parts: int) -> tuple[list[float], list[float]]:
    """The middle second and the median latency of equal parts of a run."""
    samples = np.array(run.samples_ms)
    middles = (samples.cumsum() - samples / 2) / samples.sum()
    cuts = np.searchsorted(middles, np.arange(1, parts) / parts)
    filled = [(i, part) for i, part in enumerate(np.split(samples, cuts)) if len(part)]
    return (
        [(i + 0.5) / parts * run.seconds for i, _ in filled],
        [float(np.median(part)) for _, part in filled],
    )


def _slowdown(run: Run) -> float:
    latencies = timeline(run, 10)[1]
    return 100 * (latencies[-1] / latencies[0] - 1)
