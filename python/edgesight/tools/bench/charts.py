"""The reports' plots, as SVG."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from edgesight.core.tables import printable
from edgesight.evaluate.plots import new_figure
from edgesight.tools.bench.compare import Row
from edgesight.tools.bench.results import Case, Run, Stages
from edgesight.tools.bench.summary import Summary, timeline

_WIDTH = 10.5


def _svg(figure: Any) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return "<svg" + text.getvalue().partition("<svg")[2]


def _rows(figure: Any, labels: Iterable[str], x_label: str) -> Any:
    """Axes with a row for each case, the first on top."""
    names = [printable(label)[:70] for label in labels]
    axes = figure.add_subplot()
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=x_label, ylim=(len(names) - 0.4, -0.6), axisbelow=True)
    axes.grid(axis="x", alpha=0.3)
    return axes


def latencies(summaries: Mapping[str, Summary]) -> str:
    with new_figure(_WIDTH, 1 + 0.27 * len(summaries)) as figure:
        axes = _rows(figure, summaries, "ms a frame")
        values = list(summaries.values())
        axes.barh(range(len(values)), [x.p50_ms for x in values], 0.6, label="p50", color="#8db8e0")
        for key, marker in (("p90", "|"), ("p99", "x")):
            tails = [getattr(x, f"{key}_ms") or np.nan for x in values]
            if not np.isnan(tails).all():
                axes.plot(tails, range(len(values)), marker, label=key, color="#1c2128")
        rates = axes.secondary_yaxis("right")
        rates.set_yticks(range(len(values)), [f"{x.fps:,.1f} FPS" for x in values])
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        return _svg(figure)


def stages(splits: Mapping[str, Stages]) -> str:
    times = np.array([astuple(x) for x in splits.values()])
    shares = 100 * times / np.maximum(times.sum(1, keepdims=True), 1e-9)
    with new_figure(_WIDTH, 1 + 0.27 * len(splits)) as figure:
        axes = _rows(figure, splits, "% of the time")
        for i, name in enumerate(("preparation", "network", "decoding", "NMS")):
            axes.barh(range(len(splits)), shares[:, i], 0.6, shares[:, :i].sum(1), label=name)
        axes.set_xlim(0, 100)
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
        return _svg(figure)


def over_time(run: Run) -> str:
    curves = {"median latency, ms": timeline(run, 100)}
    for name, key in (("°C", "temperature_c"), ("MHz", "clock_mhz"), ("W", "power_w")):
        if known := [x for x in run.readings if getattr(x, key) is not None]:
            curves[name] = [x.seconds for x in known], [getattr(x, key) for x in known]
    held = [x.seconds for x in run.readings if x.throttling not in (None, "none")]
    with new_figure(_WIDTH, 0.6 + 1.6 * len(curves)) as figure:
        panels = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
        for axes, (name, (seconds, values)) in zip(panels, curves.items(), strict=True):
            axes.plot(seconds, values)
            axes.set(ylabel=name, ylim=(min(*values, 0), 1.15 * max(*values, 0.01)))
            axes.grid(alpha=0.3)
        if held:
            panels[0].plot(held, [0] * len(held), "r^", label="throttling", clip_on=False)
            panels[0].legend(loc="upper left")
        panels[-1].set_xlabel("seconds")
        return _svg(figure)


def side_by_side(rows: Sequence[Row], labels: Mapping[Case, str]) -> str:
    sides = list(dict.fromkeys(row.side for row in rows))
    height = 0.8 / len(sides)
    with new_figure(_WIDTH, 1 + (0.1 + 0.14 * len(sides)) * len(labels)) as figure:
        axes = _rows(figure, labels.values(), "p50, ms")
        bars = [
            axes.barh(
                np.arange(len(labels)) - 0.4 + (i + 0.5) * height,
                [row.time.value or 0 for row in rows if row.side == side],
                height,
            )
            for i, side in enumerate(sides)
        ]
        names = [printable(side)[:40] for side in sides]
        figure.legend(bars, names, loc="outside upper center", ncols=4, frameon=False)
        return _svg(figure)
