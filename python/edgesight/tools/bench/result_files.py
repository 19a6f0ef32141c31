"""Writes and reads the result file of `edgesight bench`."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any, TypeVar

from edgesight.core.errors import DataError
from edgesight.core.toml_fields import FieldError, read_table
from edgesight.tools.bench.results import Outcome, Reading, Result, Run
from edgesight.tools.bench.summary import summarise

FORMAT, VERSION = "edgesight-bench", 1

Record = TypeVar("Record")
_LISTS: dict[type, tuple[str, type]] = {
    Result: ("cases", Outcome),
    Outcome: ("runs", Run),
    Run: ("readings", Reading),
}


def to_json(result: Result) -> str:
    content = {"format": FORMAT, "version": VERSION} | dataclasses.asdict(result)
    for fields, outcome in zip(content["cases"], result.cases, strict=True):  # type: ignore[call-overload]
        fields["summary"] = dataclasses.asdict(summarise(outcome)) if outcome.measured else None
    return json.dumps(content, allow_nan=False) + "\n"


def read_result(path: Path) -> Result:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: this is not JSON, or it is cut short ({error})") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise DataError(f"{path}: this is not a result of `edgesight bench --json`")
    if (version := content.get("version")) != VERSION:
        raise DataError(
            f"{path}: its format is version {version!r}, and this edgesight reads {VERSION}; "
            "upgrade edgesight"
        )
    try:
        return _read(Result, content)
    except (FieldError, OverflowError) as error:
        raise DataError(f"{path}: {str(error)[:200]}") from error


def _read(record: type[Record], table: Any) -> Record:
    if not isinstance(table, dict):
        raise FieldError(f"each {record.__name__.lower()} must be a JSON object")
    name, inner = _LISTS.get(record, ("", object))
    keys = {field.name for field in dataclasses.fields(record)} - {name}  # type: ignore[arg-type]
    plain: Any = read_table(record, {key: table[key] for key in keys if table.get(key) is not None})
    if name:
        if not isinstance(table.get(name), list):
            raise FieldError(f"{name} must be a list")
        plain = dataclasses.replace(plain, **{name: tuple(_read(inner, x) for x in table[name])})
    return plain  # type: ignore[no-any-return]
