"""Reads which demographic group each person is in."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from edgesight.core.errors import DataError


def read_groups(path: Path, people: Collection[str], columns: Sequence[str] = ()) -> dict[str, str]:
    """Every person's group. Several columns combine, and rows about others are passed over."""
    rows = _read_rows(path)
    who, *which = _find_columns(path, rows, columns)
    spellings = _spellings(people)
    groups: dict[str, str] = {}
    first_spelling: dict[str, str] = {}
    for line, cells in rows.items():
        cell = cells.get(who, "")
        person = spellings.get(cell) or spellings.get(_plain(cell))
        if person is None:
            continue
        if not all(column in cells for column in which):
            raise DataError(f"{path}, line {line}: {cell} has no group")
        group = " / ".join(cells[column] for column in which)
        group = first_spelling.setdefault(_fold(group), group)
        if groups.setdefault(person, group) != group:
            raise DataError(f"{path}, line {line}: {cell} is in {group}, and in {groups[person]}")
    if missing := [person for person in people if person not in groups]:
        raise DataError(
            f"{path} has no row for {len(missing)} of the {len(people)} people, such as "
            f"{missing[0]}; the person column holds a subfolder's name or leading number"
        )
    return groups


def _read_rows(path: Path) -> dict[int, dict[int, str]]:
    """The cells that are not empty, by line and column."""
    try:
        text = path.read_text("utf-8-sig")
        readings = [list(csv.reader(io.StringIO(text), delimiter=x)) for x in "\t;,"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise DataError(f"{path}: save it as CSV in UTF-8 ({error})") from error
    rows = max(readings, key=lambda rows: sum(len(row) > 1 for row in rows))
    return {
        line: {column: " ".join(cell.split()) for column, cell in enumerate(row) if cell.strip()}
        for line, row in enumerate(rows, 1)
    }


def _find_columns(path: Path, rows: dict[int, dict[int, str]], columns: Sequence[str]) -> list[int]:
    """Where the person is, then the group. Two columns need no header."""
    wanted = [_fold(x) for x in ("person", *(columns or ["group"]))]
    for cells in rows.values():
        header = {_fold(cell): column for column, cell in cells.items()}
        if all(name in header for name in wanted):
            return [header[name] for name in wanted]
    used = sorted({column for cells in rows.values() for column in cells})
    if len(used) == 2 and not columns:
        return used
    raise DataError(
        f"{path} needs a header with the columns {', '.join(wanted)}; "
        "--group-by names others in place of group"
    )


def _spellings(people: Collection[str]) -> dict[str, str]:
    """A subfolder's name, and where only one is meant, its name in any case or its number."""
    loose = [
        (key, person)
        for person in people
        for key in {_plain(x) for x in (person, *re.findall(r"^\d+", person))}
    ]
    uses = Counter(key for key, _ in loose)
    return {key: person for key, person in loose if uses[key] == 1} | {x: x for x in people}


def _plain(text: str) -> str:
    """Spreadsheets drop the zeros before a number."""
    return text.lstrip("0") or "0" if text.isdecimal() else _fold(text)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold().rstrip(".")
