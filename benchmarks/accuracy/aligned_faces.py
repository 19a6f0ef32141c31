"""How well a detector's landmarks serve recognition: MobileFaceNet on LFW's pairs, once aligned.

Each photo is turned one way or the other. The accuracy is at the best threshold for these pairs.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import edgesight as es
import numpy as np
from edgesight.backends.onnxruntime import import_onnxruntime
from edgesight.core.tables import format_table
from PIL import Image

MEAN, DEVIATION = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
PATH = click.Path(exists=True, path_type=Path)


def read_pairs(lfw: Path) -> list[tuple[Path, Path, bool]]:
    pairs = []
    for line in (lfw / "pairs.txt").read_text().splitlines()[1:]:
        name, number, *other = line.split()
        photos = (name, number), ([name, *other] if len(other) == 1 else other)
        first, second = (lfw / f"images/{x}/{x}_{int(n):04}.jpg" for x, n in photos)
        pairs.append((first, second, len(other) == 1))
    return pairs


def embed(detector: es.Detector, network: Any, path: Path, degrees: float) -> Any:
    """Of the face nearest to the middle. A photo with no face matches nothing."""
    with Image.open(path) as stored:
        photo = stored.rotate(degrees, Image.Resampling.BILINEAR)
    if not len(faces := detector.detect(photo)):
        return 0.0
    offsets = faces.xyxy[:, :2] + faces.xyxy[:, 2:] - photo.size
    (crop,) = es.align_faces(photo, faces[int(np.hypot(*offsets.T).argmin())])
    planes = ((np.asarray(crop) - MEAN) / DEVIATION).transpose(2, 0, 1)[None].astype(np.float32)
    vector = network.run(None, {network.get_inputs()[0].name: planes})[0].ravel()
    return vector / np.linalg.norm(vector)


@click.command(help=__doc__)
@click.argument("lfw", type=PATH)
@click.argument("mobilefacenet", type=PATH)
@click.option("--model", "models", multiple=True, default=["nano", "yunet-n"])
@click.option("--turn", default=25.0, show_default=True, help="In degrees.")
def main(lfw: Path, mobilefacenet: Path, models: list[str], turn: float) -> None:
    network, pairs, rows = import_onnxruntime().InferenceSession(mobilefacenet), read_pairs(lfw), []
    same = np.array([pair[2] for pair in pairs])
    for detector in map(es.Detector, models):
        scores = np.array(
            [
                np.sum(embed(detector, network, a, turn) * embed(detector, network, b, -turn))
                for a, b, _ in pairs
            ]
        )
        rows.append((detector.name, f"{((scores >= scores[:, None]) == same).mean(1).max():.3f}"))
    click.echo(format_table(("model", f"accuracy on {len(pairs)} pairs"), rows))


if __name__ == "__main__":
    main()
