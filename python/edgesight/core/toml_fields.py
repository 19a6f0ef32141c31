"""Reads a TOML table into a dataclass, refusing unknown keys and wrong types."""

from __future__ import annotations

import dataclasses
import math
import types
import typing
from typing import Any, Literal, TypeVar

Record = TypeVar("Record")


class FieldError(ValueError):
    pass


def read_table(record: type[Record], table: dict[str, Any], prefix: str = "") -> Record:
    hints = typing.get_type_hints(record)
    if unknown := sorted(table.keys() - hints.keys()):
        raise FieldError(f"unknown key {prefix}{unknown[0]}; known here: {', '.join(hints)}")
    values = {}
    for field in dataclasses.fields(record):  # type: ignore[arg-type]
        key, hint = prefix + field.name, hints[field.name]
        if field.name not in table:
            if field.default is field.default_factory is dataclasses.MISSING:
                raise FieldError(f"{key} is missing")
        elif inner := _record_in(hint):
            if not isinstance(table[field.name], dict):
                raise FieldError(f"{key} must be a table, written [{key}]")
            values[field.name] = read_table(inner, table[field.name], key + ".")
        elif _fits(table[field.name], hint):
            values[field.name] = table[field.name]
        else:
            raise FieldError(f"{key} must be {_describe(hint)}, not {table[field.name]!r}")
    return record(**values)


def _record_in(hint: Any) -> Any:
    return next((x for x in (hint, *typing.get_args(hint)) if dataclasses.is_dataclass(x)), None)


def _fits(value: Any, hint: Any) -> bool:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(_fits(value, option) for option in inner)
    if origin is Literal:
        return value in inner
    if origin is list:
        return isinstance(value, list) and bool(value) and all(_fits(x, inner[0]) for x in value)
    if origin is tuple:
        return _fits(value, list[inner[0]]) and len(value) == len(inner)  # type: ignore[valid-type]
    if hint is float:
        return type(value) in (int, float) and math.isfinite(value)
    return type(value) is hint and (hint is not int or abs(value) < 2**31)


def _describe(hint: Any) -> str:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(_describe(option) for option in inner if option is not type(None))
    if origin is Literal:
        return " or ".join(f'"{option}"' for option in inner)
    if origin is list:
        return f"[{_describe(inner[0])}, ...]"
    if origin is tuple:
        return f"[{', '.join(map(_describe, inner))}]"
    return {float: "a number", int: "a whole number", str: "text", bool: "true or false"}[hint]
