"""`edgesight detect`."""

from __future__ import annotations

import signal
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from edgesight.cli.common import (
    detector_options,
    echo,
    json_option,
    may_overwrite,
    overwrite_option,
    parse_size,
)
from edgesight.cli.detect.face_lines import FaceLines
from edgesight.cli.detect.jobs import Jobs
from edgesight.cli.detect.work import Work
from edgesight.core.errors import ArgumentError, DeviceError
from edgesight.core.tables import printable
from edgesight.media.opening import names_live_source
from edgesight.media.preview import Preview
from edgesight.tasks.detector import Detector


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(readable=False))
@json_option
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="Save marked or blurred copies: to this file for one input, else into this folder.",
)
@overwrite_option
@click.option("--blur", is_flag=True, help="Blur all that may be a head, instead of marking faces.")
@click.option("--crops", type=click.Path(path_type=Path), help="Save each face into this folder.")
@click.option("--align", is_flag=True, help="Align the crops by their landmarks, at 112x112.")
@click.option("--show/--no-show", default=None, help="A preview. Default: for cameras.")
@click.option(
    "--scan-every",
    type=float,
    default=0,
    metavar="SECONDS",
    help="Scan whole frames this often, and only around known faces in between. Try 0.4.",
)
@click.option("--max-frames", type=click.IntRange(min=1), help="Stop each video after so many.")
@click.option("--camera-size", type=parse_size, metavar="WxH", help="The size to ask of a camera.")
@detector_options(size="auto")
def detect(
    inputs: tuple[str, ...],
    as_json: bool,
    output: str | None,
    blur: bool,
    crops: Path | None,
    align: bool,
    show: bool | None,
    max_frames: int | None,
    **options: Any,
) -> None:
    """Find the faces in images, folders of images, videos or a camera.

    A camera is its number, /dev/videoN, picamera, or an RTSP or HTTP address.
    """
    if blur and crops:
        raise ArgumentError("--crops would save the faces that --blur hides")
    if blur and output is None and not show:
        raise ArgumentError("--blur needs --output or --show; inputs are never changed")
    if align and not crops:
        raise ArgumentError("--align needs --crops")
    stream_options = {name: options.pop(name) for name in ("scan_every", "camera_size")}
    jobs, detector = Jobs(inputs, output, crops, may_overwrite()), Detector(**options)
    failures = 0
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # a service is stopped this way
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        if preview := _preview(show, names_live_source(inputs[0]) and sys.stdout.isatty()):
            stack.enter_context(closing(preview))
        lines = FaceLines(as_json, detector.classes)
        work = Work(jobs, detector, lines, preview, blur, align, max_frames, stream_options)
        for failure in work.failures():
            failures += 1
            echo(f"Error: {printable(failure)}", err=True)
    for fault in jobs.unreadable:
        echo(f"Error: {printable(fault)}", err=True)
    if jobs.left_out:
        echo(jobs.left_out, err=True)
    if failures or jobs.unreadable:
        if failures and jobs.count > 1:
            kind = "inputs" if jobs.has_video else "images"
            echo(f"{failures} of {jobs.count} {kind} failed", err=True)
        raise SystemExit(1)


def _preview(asked: bool | None, welcome: bool) -> Preview | None:
    try:
        return Preview() if asked or (asked is None and welcome) else None
    except DeviceError:
        if asked:
            raise
        return None
