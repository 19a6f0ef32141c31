"""Plain-text tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    """Text that cannot steer a terminal or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns of figures are set right, and the others left."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    columns: list[list[str]] = []
    for column in zip(*cells, strict=True):
        figures = all(cell[:1] in "0123456789+-" for cell in column[1:]) and columns
        width = max(map(len, column))
        columns.append([cell.rjust(width) if figures else cell.ljust(width) for cell in column])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
