"""Recognises what is commonly found in place of a model file."""

from __future__ import annotations

from edgesight import _core
from edgesight.core.errors import ModelError
from edgesight.core.references import ModelReference


def open_bundle(origin: ModelReference, content: bytes, precision: _core.Precision) -> _core.Model:
    try:
        return _core.Model(content, precision)
    except ModelError as error:
        raise ModelError(f"{origin}: {describe_damage(content) or error}") from None


def describe_damage(content: bytes) -> str | None:
    start = content[:256].lstrip().lower()
    if not content:
        return "the file is empty; download it again"
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the file itself; run `git lfs pull`"
    if start.startswith((b"<!doctype", b"<html", b"<?xml")):
        return "this is an HTML page, not the file itself; download the raw file"
    return None
