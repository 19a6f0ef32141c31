"""`edgesight eval`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from edgesight.cli.common import detector_options, json_option, with_progress
from edgesight.detector import Detector
from edgesight.evaluate import wider as wider_face
from edgesight.tables import format_table
from edgesight.workers import map_in_order


@click.group(name="eval")
def evaluate() -> None:
    """Score a model on a public data set."""


@evaluate.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@json_option
@detector_options(size="published")
def wider(folder: Path, as_json: bool, **options: Any) -> None:
    """Average precision on the WIDER FACE validation images that are present.

    FOLDER holds WIDER_val and the ground_truth folder of the official evaluation tools.
    """
    labels = wider_face.read_labels(folder)
    present = wider_face.present_images(folder, labels)
    detector = _evaluating_detector(options)
    found = map_in_order(detector.detect, (path for path, _ in present), options["threads"])
    precisions = wider_face.average_precision(
        (image, faces.xyxy, faces.confidence)
        for (_, image), faces in zip(
            present, with_progress(found, len(present), "image"), strict=True
        )
    )
    settings = {
        "model": detector.name,
        "backend": detector.backend,
        "precision": detector.precision,
        "size": options["size"],
        "score_threshold": detector.score_threshold,
        "nms_threshold": detector.nms_threshold,
    }
    if as_json:
        counts = {"images": len(present), "images_in_set": len(labels)}
        click.echo(json.dumps(settings | counts | {"ap": precisions}))
        return
    click.echo(", ".join(f"{key.replace('_', ' ')} {value}" for key, value in settings.items()))
    click.echo(f"{len(present):,} of the set's {len(labels):,} images")
    click.echo(format_table(("level", "AP"), [(x, f"{ap:.4f}") for x, ap in precisions.items()]))


def _evaluating_detector(options: dict[str, Any]) -> Detector:
    if options["min_face"] and options["size"] == "published":
        options["size"] = "auto"
    one_frame_each: dict[str, Any] = options | {"threads": min(options["threads"], 1)}
    detector = Detector(**one_frame_each)
    names = ("score_threshold", "nms_threshold")
    defaults = zip(names, detector.evaluation_thresholds, strict=True)
    return detector.replace(**{name: x for name, x in defaults if options[name] is None})
