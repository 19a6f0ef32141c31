"""Sets results against a baseline, and tells change from noise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from edgesight.core.errors import DataError
from edgesight.tools.bench.noise import Estimate, ratio
from edgesight.tools.bench.result_files import read_result
from edgesight.tools.bench.results import Case, Outcome, Result
from edgesight.tools.bench.summary import process_medians

REGRESSIONS = ("slower", "larger", "wrong", "crashed", "refused")


@dataclass(frozen=True)
class Side:
    """One result, or several runs of the same thing."""

    name: str
    results: list[Result]

    def outcomes(self, case: Case) -> list[Outcome]:
        return [x for result in self.results for x in result.cases if x.case == case]

    def values(self, case: Case, figures: Callable[[Outcome], list[float]]) -> list[float]:
        """One for each run where there are enough, as only runs show drift; else each process."""
        runs = [values for x in self.outcomes(case) if x.measured and (values := figures(x))]
        if len(runs) >= 3:
            return list(map(geometric_mean, runs))
        return [value for values in runs for value in values]


class Change(NamedTuple):
    """One figure of one case on one side."""

    value: float | None
    ratio: Estimate | None
    verdict: str


class Row(NamedTuple):
    case: Case
    side: str
    time: Change
    memory: Change

    @property
    def regressed(self) -> bool:
        return self.time.verdict in REGRESSIONS or self.memory.verdict in REGRESSIONS


def result_files(path: Path) -> list[Path]:
    files = sorted(path.glob("[!.]*.json")) if path.is_dir() else [path]
    if not files:
        raise DataError(f"{path}: there are no .json files in this folder")
    return files


def read_sides(paths: Sequence[Path]) -> list[Side]:
    sides: list[Side] = []
    for path in paths:
        results = list(map(read_result, result_files(path)))
        if len({result.machine.name for result in results}) > 1:
            raise DataError(
                f"{path}: a folder is pooled, but its results are from several machines"
            )
        labels = {result.label for result in results}
        label = labels.pop() if len(labels) == 1 else ""
        sides.append(Side(label or (path.resolve().name if path.is_dir() else path.stem), results))
    if len({side.name for side in sides}) < len(sides):
        return [replace(x, name=f"{number}: {x.name}") for number, x in enumerate(sides, 1)]
    return sides


def compare_sides(sides: Sequence[Side], threshold: float) -> list[Row]:
    """The first side is the baseline. `threshold` is the least share that counts as change."""
    sides = _resolve_auto(sides)
    return [
        Row(
            case,
            side.name,
            _change(sides[0], side, case, process_medians, ("faster", "slower"), threshold),
            _change(sides[0], side, case, _peaks, ("smaller", "larger"), threshold),
        )
        for case in dict.fromkeys(x.case for x in _all_outcomes(sides) if x.measured or x.failed)
        for side in sides
    ]


def _all_outcomes(sides: Sequence[Side]) -> list[Outcome]:
    return [x for side in sides for result in side.results for x in result.cases]


def _resolve_auto(sides: Sequence[Side]) -> list[Side]:
    """Where "auto" came to the same precision everywhere, it is the case of that precision."""
    ran: dict[Case, set[str]] = {}
    for x in _all_outcomes(sides):
        if x.engine and x.case.precision == "auto":
            ran.setdefault(x.case, set()).add(x.engine.precision)
    same = {case: replace(case, precision=min(x)) for case, x in ran.items() if len(x) == 1}

    def resolved(result: Result) -> Result:
        cases = (replace(x, case=same.get(x.case, x.case)) for x in result.cases)
        return replace(result, cases=tuple(cases))

    return [Side(side.name, list(map(resolved, side.results))) for side in sides]


def _peaks(outcome: Outcome) -> list[float]:
    return [run.peak_mb for run in outcome.runs if run.peak_mb]


def _change(
    baseline: Side,
    side: Side,
    case: Case,
    figures: Callable[[Outcome], list[float]],
    words: tuple[str, str],
    threshold: float,
) -> Change:
    before, after = baseline.values(case, figures), side.values(case, figures)
    outcomes = side.outcomes(case)
    failure = next((x.status for x in outcomes if x.failed), None)
    if side is baseline:
        if failure or not after:
            return Change(None, None, "failed" if failure else "not run")
        return Change(geometric_mean(after), None, "baseline")
    if failure or not after:
        refused = before and any(x.status == "refused" for x in outcomes)
        return Change(None, None, failure or ("refused" if refused else "not run"))
    if not before or any(x.failed for x in baseline.outcomes(case)):
        return Change(geometric_mean(after), None, "no baseline")
    change, limit = ratio(before, after), 1 + threshold
    if change.low is None or change.high is None:
        verdict = "no repeats"
    elif change.low > limit or change.high < 1 / limit:
        verdict = words[change.value > 1]
    else:
        verdict = "same" if 1 / limit <= change.value <= limit else "unclear"
    return Change(geometric_mean(after), change, verdict)
