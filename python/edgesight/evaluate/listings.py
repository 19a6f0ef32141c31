"""The text format of FDDB's labels, and of both sets' result files.

Each image has a line with its name, a line with a count, and that many lines of numbers.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgesight.core.errors import DataError

Rows = NDArray[np.float64]

_LARGEST = 1e9


class Scored(NamedTuple):
    """What a detector found in one image, in any order."""

    regions: NDArray[Any]  # (n, 4) corners; for FDDB also (n, 5) ellipses
    scores: NDArray[Any]


NOTHING = Scored(np.zeros((0, 4)), np.zeros(0))


def read_listing(path: Path, widths: Collection[int]) -> Iterator[tuple[str, Rows]]:
    """Each image's name, without a suffix, and its rows, which have one of these widths."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: it must be saved as UTF-8") from error
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    at = 0
    while at < len(lines):
        number, name = lines[at]
        count = lines[at + 1][1].strip() if at + 1 < len(lines) else ""
        if not (count.isdecimal() and len(count) < 10):
            raise DataError(
                f"{path}, line {number}: expected an image's name, and on the next line the "
                "number of rows that follow"
            )
        rows = lines[at + 2 : at + 2 + int(count)]
        if len(rows) < int(count):
            raise DataError(f"{path}, line {number}: {count} rows are announced; is it cut short?")
        name = name.strip().replace("\\", "/").removesuffix(".jpg")
        yield name, _parse(path, rows, widths) if rows else np.zeros((0, min(widths)))
        at += 2 + len(rows)


def _parse(path: Path, rows: list[tuple[int, str]], widths: Collection[int]) -> Rows:
    if (values := _numbers([line for _, line in rows], widths)) is not None:
        return values
    if (first := _numbers([rows[0][1]], widths)) is not None:
        widths = first.shape[1:]
    number, line = next(row for row in rows if _numbers([row[1]], widths) is None)
    wanted = " or ".join(map(str, widths))
    raise DataError(f"{path}, line {number}: expected {wanted} numbers, not {line[:80]!r}")


def _numbers(lines: list[str], widths: Collection[int]) -> Rows | None:
    try:
        values = np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError:
        return None
    return values if values.shape[1] in widths and (abs(values) < _LARGEST).all() else None


def scored_from(rows: Rows) -> Scored:
    """Rows are left, top, width, height and score, or an ellipse and its score."""
    regions = rows[:, :-1].copy()
    if regions.shape[1] == 4:
        regions[:, 2:] += regions[:, :2]
    return Scored(regions, rows[:, -1])


def format_listing(name: str, found: Scored) -> str:
    corners = found.regions.astype(np.float64)
    rows = np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2], found.scores])
    body = "%.9g %.9g %.9g %.9g %.9g\n" * len(rows) % tuple(rows.ravel().tolist())
    return f"{name}\n{len(rows)}\n{body}"
