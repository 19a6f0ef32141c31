"""The share of WIDER FACE's labelled faces that blurring covers, and of the picture it takes."""

from __future__ import annotations

from pathlib import Path

import click
import edgesight as es
import numpy as np
from edgesight.core.tables import format_table
from edgesight.evaluate.wider import LEVELS, present_images, read_labels
from edgesight.media.canvas import bounds_within, part
from edgesight.media.images import read_image
from edgesight.tasks.anonymize.sensitive import SensitiveDetector
from edgesight.tasks.anonymize.stills import head_of

COVERED = 0.95  # of a labelled box's pixels
LARGE = 32  # pixels of height


def measure(
    detector: es.Detector | SensitiveDetector, folder: Path, every: int = 1
) -> dict[str, float]:
    covered: dict[str, list[bool]] = {name: [] for name in (*LEVELS, "large")}
    areas = []
    for path, labels in present_images(folder, read_labels(folder))[::every]:
        image = read_image(path)
        mask = np.zeros(image.shape[:2], np.uint8)
        for face in detector.detect(image, "rgb").xyxy.tolist():
            part(mask, bounds_within(mask, head_of(face)))[:] = 1
        areas.append(mask.mean())
        for box, counted in zip(labels.boxes, labels.counted.T, strict=True):
            if bounds := bounds_within(mask, box):
                large = counted.any() and box[3] - box[1] >= LARGE
                for name, counts in zip(covered, (*counted, large), strict=True):
                    covered[name] += [part(mask, bounds).mean() >= COVERED] * int(counts)
    return {name: float(np.mean(values)) for name, values in (covered | {"area": areas}).items()}


@click.command(help=__doc__)
@click.argument("wider", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "models", multiple=True, default=["nano", "yunet-s"])
@click.option("--usual", is_flag=True, help="Also try each model's usual threshold.")
def main(wider: Path, models: list[str], usual: bool) -> None:
    rows = []
    for plain in map(es.Detector, models):
        sensitive = SensitiveDetector(plain)
        tried = [(sensitive, sensitive.detector.score_threshold), (plain, plain.score_threshold)]
        for detector, threshold in tried[: 1 + usual]:
            shares = (f"{share:.1%}" for share in measure(detector, wider).values())
            rows.append([plain.name, f"{threshold:.2f}", *shares])
    header = ["model", "threshold", *LEVELS, f"{LARGE} px and up", "picture blurred"]
    click.echo(format_table(header, rows))


if __name__ == "__main__":
    main()
