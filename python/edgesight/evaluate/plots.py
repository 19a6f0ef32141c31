"""Curves and labelled points, drawn with matplotlib."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from edgesight.errors import ArgumentError, import_optional
from edgesight.files import replacing

_SUFFIXES = (".png", ".svg", ".pdf")
_STYLE = {
    "text.parse_math": False,  # a name with dollar signs stays a name
    "svg.fonttype": "none",
    "svg.hashsalt": "edgesight",  # the same figures give the same file
    "font.size": 9,
}


@dataclass(frozen=True)
class Panel:
    """One pair of axes. `curves` and `points` map a legend entry to its x and y values."""

    title: str
    x_label: str
    y_label: str
    curves: Mapping[str, tuple[ArrayLike, ArrayLike]] = field(default_factory=dict)
    points: Mapping[str, tuple[ArrayLike, ArrayLike]] = field(default_factory=dict)
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None
    log_x: bool = False


def check_plot(path: Path) -> None:
    """Raises now what `save_plot` would raise after the long work."""
    if path.suffix.lower() not in _SUFFIXES:
        raise ArgumentError(f"{path}: a plot's name must end in one of {', '.join(_SUFFIXES)}")
    import_optional("matplotlib", "eval")


def save_plot(path: Path, panels: Sequence[Panel], columns: int = 3) -> None:
    check_plot(path)
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    with import_optional("matplotlib", "eval").rc_context(_STYLE):
        figure = import_optional("matplotlib.figure", "eval").Figure(
            figsize=(1.2 + 3.8 * columns, 3.8 * rows), dpi=130, layout="constrained"
        )
        for index, panel in enumerate(panels, 1):
            _draw(figure.add_subplot(rows, columns, index), panel)
        if named := next((x for x in figure.axes if x.collections), None):
            # Points have the same names in every panel, and a legend would cover some.
            figure.legend(*named.get_legend_handles_labels(), loc="outside right upper")
        undated = {"Date": None} if path.suffix.lower() == ".svg" else None
        with replacing(path) as temporary:
            figure.savefig(temporary, metadata=undated)


def _draw(axes: Any, panel: Panel) -> None:
    for name, (x, y) in panel.curves.items():
        axes.plot(x, y, label=name, linewidth=1.4)
    for index, (name, (x, y)) in enumerate(panel.points.items()):
        axes.scatter(x, y, label=name, marker="os^DvP*"[index % 7], zorder=3)
    if panel.log_x:
        axes.set_xscale("log")
        low, high = panel.x_limits or axes.get_xlim()
        if high < 300 * low:
            ticker = import_optional("matplotlib.ticker", "eval")
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    axes.set(xlim=panel.x_limits, ylim=panel.y_limits)
    axes.grid(alpha=0.3)
    if panel.curves:
        axes.legend()
