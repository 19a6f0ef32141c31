"""`edgesight detect`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from edgesight.cli.common import detector_options, echo, json_option, with_progress
from edgesight.cli.outputs import plan_outputs
from edgesight.detections import Detections
from edgesight.detector import Detector
from edgesight.errors import ImageError
from edgesight.media.draw import draw_faces
from edgesight.media.images import read_image, save_image
from edgesight.tables import printable
from edgesight.workers import map_in_order

_HEADER = "face  confidence      x1      y1      x2      y2  source"


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path))
@json_option
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="Save annotated images: to this file for one image, else into this folder.",
)
@detector_options(size="auto")
def detect(inputs: tuple[Path, ...], as_json: bool, output: str | None, **options: Any) -> None:
    """Find the faces in image files and folders."""
    jobs = plan_outputs(inputs, output)
    # Many images keep the cores busier side by side than one after another.
    side_by_side = max(options["threads"], 1) if len(jobs) > 1 else 1
    detector = Detector(**options | {"threads": options["threads"] // side_by_side})

    def process(job: tuple[Path, Path | None]) -> Detections | ImageError:
        source, target = job
        try:
            if target is None:
                return detector.detect(source)
            image = read_image(source)
            faces = detector.detect(image, "rgb")
            save_image(draw_faces(image, faces), target)
        except ImageError as error:
            return error if str(source) in str(error) else ImageError(f"{source}: {error}")
        return faces

    failures, header = 0, "" if as_json else _HEADER + "\n"
    results = with_progress(map_in_order(process, jobs, side_by_side), len(jobs), "image")
    for (source, _), result in zip(jobs, results, strict=True):
        if isinstance(result, ImageError):
            failures += 1
            echo(f"Error: {printable(result)}", err=True)
        else:
            echo(header + (_json_line if as_json else _rows)(source, result, detector.classes))
            header = ""
    if failures:
        if len(jobs) > 1:
            echo(f"{failures} of {len(jobs)} images failed", err=True)
        raise SystemExit(1)


def _json_line(source: Path, faces: Detections, classes: tuple[str, ...]) -> str:
    listed = []
    for face in faces:
        fields = {"box": _rounded(face.xyxy), "confidence": round(face.confidence, 4)}
        if face.landmarks is not None:
            fields["landmarks"] = _rounded(face.landmarks)
        if len(classes) > 1:
            fields["class"] = classes[face.class_id]
        listed.append(fields)
    return json.dumps({"source": str(source), "faces": listed})


def _rounded(values: Any) -> Any:
    return values.astype(float).round(2).tolist()


def _rows(source: Path, faces: Detections, classes: tuple[str, ...]) -> str:
    rows = [
        f"{number:4}  {face.confidence:10.3f}"
        + "".join(f"{corner:8.0f}" for corner in face.xyxy)
        + printable(f"  {source}" + (f" ({classes[face.class_id]})" if len(classes) > 1 else ""))
        for number, face in enumerate(faces, 1)
    ]
    return "\n".join(rows) or f"{'none':50}{printable(source)}"
