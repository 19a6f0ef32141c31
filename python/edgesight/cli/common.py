"""Options and output that several commands share."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

import click

from edgesight.backends import BACKENDS, DELEGATE_PREFIX, DEVICES, PRECISIONS, check_device
from edgesight.core.files import protect_existing
from edgesight.core.workers import usable_cores
from edgesight.tasks.detector import DEFAULT_MODEL

Item = TypeVar("Item")
Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)


def parse_size(text: str | tuple[int, int]) -> str | tuple[int, int]:
    if not isinstance(text, str) or text in ("auto", "published"):
        return text
    if match := re.fullmatch(r"(\d+)[xX](\d+)", text):
        return int(match[1]), int(match[2])
    raise ValueError(f"{text!r} is not auto, published or WIDTHxHEIGHT")


def parse_sides(text: str, longest: int = 8192) -> tuple[int, int]:
    size = parse_size(text) if text[:1].isdigit() else None
    if not isinstance(size, tuple) or not 1 <= min(size) <= max(size) <= longest:
        raise ValueError(f"{text!r} is not WIDTHxHEIGHT, with sides from 1 to {longest}")
    return size


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


# It is read first, so that other options can check their files as they are parsed.
overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update(overwrite=value),
    help="Replace files that exist.",
)


def may_overwrite() -> bool:
    return bool(click.get_current_context().meta["overwrite"])


def _plot_path(text: str) -> Path:
    from edgesight.evaluate.plots import check_plot

    check_plot(Path(text))
    return Path(text)


def _protect_plot(_context: object, _option: object, path: Path | None) -> Path | None:
    if path:
        from edgesight.evaluate.plots import PLOT_MARK

        protect_existing(path, may_overwrite(), PLOT_MARK.encode())
    return path


def plot_option(command: Command) -> Command:
    plot = click.option(
        "--plot",
        type=_plot_path,
        callback=_protect_plot,
        metavar="FILE",
        help="Save the curves as .png, .svg or .pdf.",
    )
    return plot(overwrite_option(command))


device_option = click.option(
    "--device",
    type=check_device,
    default="cpu",
    show_default=True,
    metavar="|".join((*DEVICES, f"{DELEGATE_PREFIX}LIBRARY")),
)
threads_option = click.option(
    "--threads", type=int, default=usable_cores, help="Default: all cores."
)


def with_options(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def detector_options(size: str) -> Callable[[Command], Command]:
    """Adds the arguments of `Detector`, under their own names."""

    def shown(*names: str, **settings: Any) -> Callable[[Command], Command]:
        return click.option(*names, show_default=True, **settings)

    return with_options(
        shown("--model", "-m", default=DEFAULT_MODEL, help="A name, a manifest or a bundle."),
        shown("--backend", type=click.Choice(BACKENDS), default="native"),
        device_option,
        shown("--precision", type=click.Choice(PRECISIONS), default="auto"),
        shown("--size", type=parse_size, default=size, metavar="auto|published|WxH"),
        click.option("--min-face", type=float, help="Smallest face wanted; larger is faster."),
        click.option("--max-pixels", type=int, help="One pass, with at most this input area."),
        click.option(
            "--scale",
            "scales",
            type=float,
            multiple=True,
            default=[1.0],
            help="A multiple of the size. Repeat it to merge several.",
        ),
        click.option("--flip", is_flag=True, help="Look at the mirror image too."),
        click.option("--score-threshold", type=float, help="Lowest confidence reported."),
        click.option("--nms-threshold", type=float, help="Overlap that merges two boxes."),
        threads_option,
    )


def with_progress(items: Iterable[Item], total: int | None, unit: str) -> Iterator[Item]:
    """A bar for work that lasts. A log file gets a line now and then, not a flood."""
    pace = 0.2 if sys.stderr.isatty() else 10
    rest, patience = iter(items), time.monotonic() + 0.1
    for done, item in enumerate(rest, 1):
        yield item
        if time.monotonic() > patience:
            from tqdm import tqdm  # importing it takes longer than a photo does

            yield from tqdm(
                rest,
                total=total,
                initial=done,
                unit=unit,
                delay=max(pace, 1),
                mininterval=pace,
                leave=False,
            )
            return


def echo(text: str, err: bool = False) -> None:
    """Prints without running into a progress bar."""
    bars = sys.modules.get("tqdm") if (sys.stderr if err else sys.stdout).isatty() else None
    with bars.tqdm.external_write_mode() if bars else nullcontext():
        click.echo(text, err=err)
