"""What is shown of one result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, fields
from typing import Any

from edgesight.tools.bench.document import Section
from edgesight.tools.bench.results import Case, Check, Engine, Machine, Outcome, Result, Stages
from edgesight.tools.bench.summary import Summary, starved, summarise, timeline

_SENSORS = {
    "hottest °C": "temperature_c",
    "lowest MHz": "clock_mhz",
    "throttling": "throttling",
    "W": "power_w",
    "mJ a frame": "energy_mj",
}
_METHOD = (
    "Times are in ms, from a frame in memory to the result. ± is the 95% interval of p50, over "
    "processes.",
    "Cold is from launching Python to the first result. Memory is the whole process's.",
)


def figure(value: float | str | None) -> str:
    """Three significant digits, or more before the point."""
    if value is None or isinstance(value, str):
        return value or "-"
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def case_cells(case: Case, engine: Engine | None = None) -> dict[str, str]:
    resolved = engine.precision if engine and case.precision == "auto" else case.precision
    return {
        "model": case.model,
        "back end": case.backend + (f" {case.device}" if case.device != "cpu" else ""),
        "precision": resolved,
        "threads": str(case.threads),
        "frame": f"{case.width}x{case.height}",
        "scene": case.scene,
        "scenario": case.scenario + (f" {case.rate:g}" if case.rate else ""),
    }


def case_labels(cells: Sequence[dict[str, str]]) -> list[str]:
    """Short names: the model, and whatever sets a case apart from the first of its kind."""
    labels = []
    for row in cells:
        first = next(x for x in cells if x["model"] == row["model"])
        apart = [x for x in row if row[x] != first[x] or x in ("model", "precision")]
        label = ", ".join("threads " * (x == "threads") + row[x] for x in apart)
        while label in labels:  # "auto" may come to the same as another case
            label += "'"
        labels.append(label)
    return labels


def machine_facts(result: Result) -> dict[str, str]:
    machine = result.machine
    usable = f" ({machine.usable_cores} usable)" if machine.usable_cores != machine.cores else ""
    engines = [(x.case.backend, x.engine) for x in result.cases if x.engine]
    versions = dict.fromkeys(f", {name} {x.version}" for name, x in engines if x.version)
    facts = {
        "board": machine.board,
        "CPU": f"{machine.cpu}, {machine.architecture}",
        "cores and memory": f"{machine.cores}{usable}, {machine.memory_mb / 1e3:.1f} GB",
        "instruction set": ", ".join(dict.fromkeys(x.isa for _, x in engines))
        or machine.instruction_sets[0],
        "governor": machine.governor,
        "power mode": machine.power_mode,
        "power sensor": machine.power_sensor,
        "throttled since boot": machine.throttled_since_boot,
        "system": machine.system,
        "software": f"edgesight {result.edgesight}, Python {machine.python}, "
        f"numpy {machine.numpy}{''.join(versions)}",
        "date": result.date,
    }
    return {name: fact or "absent" for name, fact in facts.items()}


def title(result: Result) -> str:
    return f"edgesight on {result.machine.name}" + (f": {result.label}" if result.label else "")


def sections(result: Result, plots: bool = False) -> list[Section]:
    shown = [x for x in result.cases if x.measured or x.failed]
    cells = {x.case: case_cells(x.case, x.engine) for x in result.cases}
    labels = dict(zip(cells, case_labels(list(cells.values())), strict=True))
    measured = {labels[x.case]: x for x in shown if x.measured}
    summaries = {label: summarise(x) for label, x in measured.items()}

    facts = machine_facts(result)
    absent = [name for name, fact in facts.items() if fact == "absent"]
    sensed = {x: key for x, key in _SENSORS.items() if _known(summaries, key)}
    unsensed = [key for key in _SENSORS.values() if summaries and not _known(summaries, key)]
    absent += [key.partition("_")[0] for key in unsensed if key != "power_w"]
    machine = Section(
        "Machine",
        notes=[f"{name}: {fact}" for name, fact in facts.items() if name not in absent]
        + [f"absent: {', '.join(absent)}"] * bool(absent),
    )

    def table(name: str, columns: Sequence[str], row: Callable[[str], Any], *notes: str) -> Section:
        rows = [[label, *map(figure, values)] for label in measured if (values := row(label))]
        return Section(name, ("case", *columns), rows, notes)

    def deadlines(label: str) -> Any:
        runs, missed = measured[label].runs, summaries[label].missed_percent
        counts = sum(x.due or 0 for x in runs), sum(x.missed or 0 for x in runs)
        return missed is not None and (*map(str, counts), missed)

    speed = _speed(shown, [cells[x.case] for x in shown])
    stages = table(
        "Stages, in ms",
        ("preparation", "network", "decoding", "NMS"),
        lambda x: (split := measured[x].stages) and [f"{ms:.3f}" for ms in astuple(split)],
        "From a separate, profiled run on one thread.",
    )
    paced = table("Deadlines", ("frames due", "late or dropped", "%"), deadlines)
    board = table(
        "Board", list(sensed), lambda x: [getattr(summaries[x], key) for key in sensed.values()]
    )
    sustained = {x: y for x, y in measured.items() if y.case.scenario == "sustained"}
    timelines = [_timeline(label, x, summaries[label]) for label, x in sustained.items()]
    if plots and measured:
        from edgesight.tools.bench import charts

        speed.plots.append(charts.latencies(summaries))
        if stages.rows:
            stages.plots.append(
                charts.stages({x: y.stages for x, y in measured.items() if y.stages})
            )
        for section, outcome in zip(timelines, sustained.values(), strict=True):
            section.plots.append(charts.over_time(outcome.runs[0]))
    notes = Section("Notes", notes=_notes(result, labels, summaries))
    parts = [speed, stages, paced, board, *timelines]
    return [machine, *(x for x in parts if x.rows), *[notes] * bool(notes.notes)]


def _known(summaries: dict[str, Summary], key: str) -> bool:
    return any(getattr(x, key) is not None for x in summaries.values())


def shared_cells(cells: Sequence[dict[str, str]]) -> dict[str, str]:
    """The columns that a title can stand in for, because every row has the same."""
    columns = ("back end", "scene", "scenario")
    return {x: cells[0][x] for x in columns if len({row[x] for row in cells}) == 1}


def _speed(outcomes: Sequence[Outcome], cells: Sequence[dict[str, str]]) -> Section:
    shared = shared_cells(cells)
    columns = ("FPS", "p50", "±", "p90", "p99", "cold", "peak MB", "steady", "CPU")
    rows = []
    for outcome, row in zip(outcomes, cells, strict=True):
        figures = ["-"] * len(columns)
        if outcome.measured:
            x = summarise(outcome)
            spread = x.p50_high_ms and f"{x.p50_high_ms / x.p50_ms - 1:.0%}"
            values = x.fps, x.p50_ms, spread, x.p90_ms, x.p99_ms, x.cold_start_ms, x.peak_mb
            figures = [*map(figure, (*values, x.steady_mb)), f"{x.cpu_percent:.0f}%"]
        rows.append([*(row[key] for key in row if key not in shared), *figures, outcome.status])
    header = [*(key for key in case_cells(Case("")) if key not in shared), *columns, "check"]
    return Section(", ".join(["Speed and memory", *shared.values()]), header, rows, _METHOD)


def _timeline(label: str, outcome: Outcome, summary: Summary) -> Section:
    run = outcome.runs[0]
    keys = [x for x in list(_SENSORS.values())[:4] if getattr(summary, x) is not None]
    rows = []
    for second, latency in zip(*timeline(run, 10), strict=True):
        near = min(run.readings, key=lambda x: abs(x.seconds - second), default=None)
        rows.append([figure(x) for x in (second, latency, *(getattr(near, k, None) for k in keys))])
    units = {"temperature_c": "°C", "clock_mhz": "MHz", "throttling": "throttling", "power_w": "W"}
    note = f"Latency in the last tenth against the first: {summary.slowdown_percent:+.1f}%."
    return Section(
        f"Over time: {label}", ("second", "p50", *(units[x] for x in keys)), rows, [note]
    )


def _notes(result: Result, labels: dict[Case, str], summaries: dict[str, Summary]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for x in result.cases:
        label = labels[x.case]
        remarks = [f"{x.status.capitalize()}: {x.message}"] if x.status != "ok" else []
        if x.measured:
            summary, case = summaries[label], x.case
            if summary.throttling not in (None, "none"):
                remarks.append(f"The board was held back: {summary.throttling}")
            if starved(x):
                remarks.append("Other work took a part of the CPU, so these figures are too slow")
            if case.scene == "ear":
                remarks.append("The ear crop is cut from the side of the head in the sample photo")
        for remark in remarks:
            groups.setdefault(remark, []).append(label)
    return [
        f"{remark} [{'; '.join(names) if len(names) <= 3 else f'{len(names)} cases'}]"
        for remark, names in groups.items()
    ]


def records(result: Result) -> list[dict[str, Any]]:
    """One flat row for each case, with the same columns whatever became of it."""

    def flat(record: Any, kind: Any, prefix: str = "") -> dict[str, Any]:
        return {prefix + x.name: getattr(record, x.name, None) for x in fields(kind)}

    machine = flat(result.machine, Machine)
    machine["instruction_sets"] = " ".join(result.machine.instruction_sets)
    return [
        asdict(x.case)
        | {"status": x.status, "message": x.message}
        | flat(x.engine, Engine, "engine_")
        | flat(x.measured and summarise(x), Summary)
        | flat(x.measured and x.stages, Stages)
        | flat(x.check, Check, "check_")
        | {"label": result.label, "date": result.date, "edgesight": result.edgesight}
        | machine
        for x in result.cases
    ]
