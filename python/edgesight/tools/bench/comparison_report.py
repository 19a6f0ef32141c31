"""What is shown of a comparison."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from edgesight.tools.bench.compare import Change, Row, Side
from edgesight.tools.bench.document import Section
from edgesight.tools.bench.report import (
    case_cells,
    case_labels,
    figure,
    machine_facts,
    shared_cells,
)
from edgesight.tools.bench.results import Case
from edgesight.tools.bench.summary import join_flags, starved, summarise


def sections(
    sides: Sequence[Side], rows: Sequence[Row], threshold: float, plots: bool = False
) -> list[Section]:
    cells = {row.case: case_cells(row.case) for row in rows}
    shared = shared_cells(list(cells.values()))
    columns = [key for key in case_cells(Case("")) if key not in shared]
    table = [
        [cells[row.case][key] if row.side == sides[0].name else "" for key in columns]
        + _figures(row)
        for row in rows
    ]
    columns += ["result", "p50 ms", "change", "95% interval", "time", "peak MB", "memory"]
    verdicts = Counter(row.time.verdict for row in rows if row.side != sides[0].name)
    notes = [
        f"A change counts when its whole interval lies beyond {100 * threshold:g}%.",
        "Time: " + (", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()) or "no cases"),
    ]
    if verdicts["unclear"] or verdicts["no repeats"]:
        notes.append("To settle the open cases, run bench with more --repeats.")
    heading = ", ".join([f"Against {sides[0].name}", *shared.values()])
    changes = Section(heading, columns, table, notes)
    if plots and rows:
        from edgesight.tools.bench import charts

        labels = dict(zip(cells, case_labels(list(cells.values())), strict=True))
        changes.plots.append(charts.side_by_side(rows, labels))
    return [_machines(sides), changes]


def _figures(row: Row) -> list[str]:
    change = interval = "-"
    if row.time.ratio:
        value, low, high = row.time.ratio
        change = f"{value - 1:+.1%}"
        interval = f"{low - 1:+.1%} to {high - 1:+.1%}" if low and high else "-"
    time = figure(row.time.value), change, interval, row.time.verdict
    return [row.side, *time, figure(row.memory.value), row.memory.verdict * bool(row.memory.ratio)]


def _machines(sides: Sequence[Side]) -> Section:
    """A table of what differs, and a list of what does not."""
    each = [machine_facts(side.results[0]) | _state(side) for side in sides]
    facts = {name: [x[name] for x in each] for name in each[0]}
    return Section(
        "Machines",
        ["", *(side.name for side in sides)],
        [[name, *values] for name, values in facts.items() if len(set(values)) > 1],
        [f"{name}: {x[0]}" for name, x in facts.items() if set(x) == {x[0]} != {"absent"}],
    )


def _state(side: Side) -> dict[str, str]:
    outcomes = [x for result in side.results for x in result.cases if x.measured]
    summaries = list(map(summarise, outcomes))
    degrees = [x.temperature_c for x in summaries if x.temperature_c is not None]
    return {
        "hottest": f"{max(degrees):.0f} °C" if degrees else "absent",
        "throttling": join_flags(x.throttling for x in summaries) or "absent",
        "other work took CPU": "yes" if any(map(starved, outcomes)) else "no",
        "runs": str(len(side.results)),
    }


def records(rows: Sequence[Row]) -> list[dict[str, Any]]:
    def flat(change: Change, value: str, prefix: str) -> dict[str, Any]:
        ratios = zip(("ratio", "ratio_low", "ratio_high"), change.ratio or [None] * 3, strict=True)
        named = dict(ratios) | {"verdict": change.verdict}
        return {value: change.value} | {prefix + key: x for key, x in named.items()}

    return [
        asdict(row.case)
        | {"result": row.side}
        | flat(row.time, "p50_ms", "time_")
        | flat(row.memory, "peak_mb", "memory_")
        for row in rows
    ]
