"""Curves and labelled points, drawn with matplotlib."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from edgesight.core.errors import ArgumentError, import_optional
from edgesight.core.files import replacing

PLOT_MARK = "Plotted by edgesight"  # in the metadata, so that a later plot may replace the file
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


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Any]:
    """A figure of this size in inches. Draw on it and save it inside the context."""
    with import_optional("matplotlib", "eval").rc_context(_STYLE):
        figure = import_optional("matplotlib.figure", "eval").Figure
        yield figure(figsize=(width, height), dpi=130, layout="constrained")


def save_plot(path: Path, panels: Sequence[Panel], columns: int = 3) -> None:
    check_plot(path)
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    with new_figure(1.2 + 3.8 * columns, 3.8 * rows) as figure:
        for index, panel in enumerate(panels, 1):
            draw_panel(figure.add_subplot(rows, columns, index), panel)
        if panels[0].points:
            # Points have the same names in every panel, and a legend would cover some.
            marks = list(figure.axes[0].collections)
            _name(figure, marks, panels[0].points, loc="outside right upper")
        undated = {"Date": None} if path.suffix.lower() == ".svg" else {}
        with replacing(path) as temporary:
            figure.savefig(temporary, metadata={"Creator": PLOT_MARK, **undated})


def draw_panel(axes: Any, panel: Panel) -> None:
    lines = [axes.plot(x, y, linewidth=1.4)[0] for x, y in panel.curves.values()]
    for index, (x, y) in enumerate(panel.points.values()):
        axes.scatter(x, y, marker="os^DvPX"[index % 7], alpha=0.75, zorder=3)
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
    if lines:
        _name(axes, lines, panel.curves)


def _name(owner: Any, drawn: Sequence[Any], names: Iterable[str], **placing: str) -> None:
    # Given to the legend itself, a name that starts with an underscore would be left out.
    legend = owner.legend(drawn, ["?"] * len(drawn), **placing)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
