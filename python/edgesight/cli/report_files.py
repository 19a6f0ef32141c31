"""The output options of `bench` and `compare`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from edgesight.cli.common import Command, may_overwrite, overwrite_option
from edgesight.core.errors import ArgumentError, import_optional
from edgesight.core.files import protect_existing, protect_inputs, write_whole
from edgesight.tools.bench.document import Section, as_csv, as_html, as_markdown, as_text

_FORMATS = {"json": "JSON", "csv": "CSV", "markdown": "Markdown", "report": "an HTML report"}
# How an earlier report is known, which a new one may replace.
_FOOTER = "\nWritten by edgesight.\n"
_OWN_KIND = {
    "json": rb'\A\{"format": "edgesight-bench"',
    "csv": rb"\Amodel,kind,backend,device,",
    "markdown": _FOOTER.encode() + rb"\Z",
    "report": rb"\A<!doctype html>.*\n.*\n<title>edgesight( on|:) ",
}
_COMPARISON = {"json": rb'\A\[\{"model": .*"time_verdict": '}


def file_options(command: Command) -> Command:
    command = overwrite_option(command)
    for name, kind in reversed(_FORMATS.items()):
        path = click.Path(dir_okay=False, allow_dash=True)
        command = click.option(f"--{name}", type=path, help=f"Save {kind}; - prints it.")(command)
    return command


@dataclass(frozen=True)
class ReportFiles:
    json: str | None
    csv: str | None
    markdown: str | None
    report: str | None

    def check(self, inputs: Iterable[Path], comparing: bool = False) -> None:
        """Raises now what would otherwise go wrong after the long work."""
        names = [name for name in vars(self).values() if name is not None]
        places = [Path(name).resolve() for name in names]
        if len(set(places)) < len(places):
            raise ArgumentError("each output needs a file of its own")
        sources = list(inputs)
        for name, place in zip(names, places, strict=True):
            protect_inputs(Path(name), sources)
            if place.exists() and not place.is_file():
                raise ArgumentError(f"{name} is not a plain file; - stands for standard output")
            folder = next(x for x in place.parents if x.exists())
            if name != "-" and not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise ArgumentError(f"{name} cannot be written: {folder} is no writable folder")
        for key, own_kind in (_OWN_KIND | _COMPARISON if comparing else _OWN_KIND).items():
            if (name := getattr(self, key)) not in (None, "-"):
                protect_existing(Path(name), may_overwrite(), own_kind)
        if self.report:
            import_optional("matplotlib", "eval")

    def write(
        self,
        title: str,
        sections: Callable[[bool], Sequence[Section]],
        records: Sequence[dict[str, Any]],
        as_json: Callable[[], str],
    ) -> None:
        """`sections` is told whether to draw plots. A failed output does not cost the others."""
        outputs: list[tuple[str | None, Callable[[], str]]] = [
            (self.json, as_json),
            (self.csv, lambda: as_csv(records)),
            (self.markdown, lambda: as_markdown(title, sections(False)) + _FOOTER),
            (self.report, lambda: as_html(title, sections(True))),
        ]
        if "-" not in vars(self).values():
            outputs.insert(1, ("-", lambda: as_text(sections(False)) + "\n"))
        errors = []
        for name, content in outputs:
            try:
                if name == "-":
                    click.echo(content(), nl=False)
                elif name:
                    write_whole(Path(name), content())
            except OSError as error:
                errors.append(OSError(error.errno, error.strerror, name))
        if errors:
            raise errors[0]
