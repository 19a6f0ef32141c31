"""The `edgesight` command. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import errno
import importlib
from typing import Any

import click

from edgesight import __version__
from edgesight.core.errors import EdgesightError
from edgesight.core.tables import printable

# Each is the module that defines it, imported only when it is used.
_COMMANDS = {
    "bench": "bench",
    "compare": "compare",
    "detect": "detect",
    "doctor": "doctor",
    "ear": "ear",
    "eval": "evaluate",
    "export": "export",
    "flops": "flops",
    "models": "models",
    "pack": "pack",
    "train": "train",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if module := _COMMANDS.get(cmd_name):
            command: click.Command = getattr(
                importlib.import_module(f"{__name__}.{module}"), module
            )
            return command
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (EdgesightError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # click ends quietly
            raise click.ClickException(printable(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="edgesight")
def main() -> None:
    """Fast face detection for small computers."""
