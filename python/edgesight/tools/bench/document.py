"""Tables and notes, written as text, Markdown, CSV or HTML. Every cell stays text."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from edgesight.core.tables import format_table, printable

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff;
  max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin: 2rem 0 .5rem; font-size: 1.2rem; }
p { color: #49515b; margin: .4rem 0; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .45rem; border-bottom: 1px solid #d8dee4; text-align: left; }
td { white-space: nowrap; }
th { background: #f3f5f7; }
.figure { text-align: right; }
.alarm { color: #b3261e; font-weight: 600; }
svg { display: block; max-width: 100%; height: auto; margin: 1rem 0; }
"""
_ALARMS = ("wrong", "crashed", "slower", "larger")


@dataclass(frozen=True)
class Section:
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    plots: list[str] = field(default_factory=list)  # SVG, which only HTML shows

    def figure_columns(self) -> list[bool]:
        columns = zip(*self.rows, strict=True)
        return [all(re.match(r"[-+\d]|$", cell) for cell in column) for column in columns]


def as_text(sections: Iterable[Section]) -> str:
    blocks = []
    for x in sections:
        table = [format_table(x.header, x.rows)] if x.rows else []
        blocks.append("\n".join([printable(x.title), *table, *map(printable, x.notes)]))
    return "\n\n".join(blocks)


def as_markdown(title: str, sections: Iterable[Section]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.)", r"\\\1", printable(text))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    blocks = [f"# {escaped(title)}"]
    for x in sections:
        blocks.append(f"## {escaped(x.title)}")
        if x.rows:
            lines = [line(map(escaped, row)) for row in (x.header, *x.rows)]
            lines.insert(1, line("--:" if right else "---" for right in x.figure_columns()))
            blocks.append("\n".join(lines))
        blocks += map(escaped, x.notes)
    return "\n\n".join(blocks) + "\n"


def as_html(title: str, sections: Iterable[Section]) -> str:
    def element(tag: str, text: str, figure: bool = False) -> str:
        kind = " class=alarm" if text in _ALARMS else " class=figure" if figure else ""
        return f"<{tag}{kind}>{html.escape(printable(text))}</{tag}>"

    parts = [
        "<!doctype html><html lang=en><meta charset=utf-8>",
        '<meta name=viewport content="width=device-width, initial-scale=1">',
        f"{element('title', title)}<style>{_STYLE}</style>{element('h1', title)}",
    ]
    for x in sections:
        parts += [element("h2", x.title), *x.plots]
        if x.rows:
            figures = x.figure_columns()
            parts.append("<div class=wide><table>")
            for tag, row in [("th", x.header), *(("td", row) for row in x.rows)]:
                cells = (element(tag, *cell) for cell in zip(row, figures, strict=True))
                parts.append(f"<tr>{''.join(cells)}</tr>")
            parts.append("</table></div>")
        parts += [element("p", note) for note in x.notes]
    return "\n".join(parts) + "\n</html>\n"


def as_csv(records: Sequence[dict[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return f"{value:.6g}"
        if not isinstance(value, str):
            return value
        # Some spreadsheets split at semicolons, so what follows one may start a cell too.
        return re.sub(r'(^|;)(?=[\s"]*[-+=@])', r"\1'", printable(value))

    output = io.StringIO()
    writer = csv.DictWriter(output, list(dict.fromkeys(key for x in records for key in x)))
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in x.items()} for x in records)
    return output.getvalue()
