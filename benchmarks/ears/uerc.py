"""An ear model's accuracy by the UERC protocol: plain, with altered probes, and in int8.

    python -m benchmarks.ears.uerc PEOPLE/

PEOPLE has one subfolder for each person, and none of them trained the model. Only the probes are
altered: each is compared with the other images as they are.
"""

from __future__ import annotations

from pathlib import Path

import click
import edgesight as es
import numpy as np
from edgesight.core.tables import format_table
from edgesight.evaluate.ears import find_people, uerc_scores
from edgesight.media.images import read_image
from edgesight.tasks.recognizer import DEFAULT_MODEL
from PIL import Image


def looser(rgb: np.ndarray, mode: str) -> np.ndarray:
    """30% more width and height. A crop has no surroundings, so `np.pad` makes them up."""
    rows, columns = (round(0.15 * side) for side in rgb.shape[:2])
    return np.pad(rgb, ((rows, rows), (columns, columns), (0, 0)), mode)


CHANGES = {
    "gray": lambda rgb: np.asarray(Image.fromarray(rgb).convert("L")),
    "mirrored": lambda rgb: rgb[:, ::-1],
    "30% looser, edges repeated": lambda rgb: looser(rgb, "edge"),
    "30% looser, black": lambda rgb: looser(rgb, "constant"),
}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", "-m", default=DEFAULT_MODEL, help="A name or a manifest.")
def main(folder: Path, model: str) -> None:
    owners = {path: name for name, paths in find_people(folder).items() for path in paths}
    crops, people = [read_image(path) for path in owners], list(owners.values())
    fp32, int8 = (es.EarRecognizer(model, precision=x) for x in ("fp32", "int8"))
    exact, rounded = fp32.embed(crops, "rgb"), int8.embed(crops, "rgb")
    results = {
        ("fp32", "plain"): uerc_scores(exact, people),
        ("int8", "plain"): uerc_scores(rounded, people),
    }
    for name, change in CHANGES.items():
        probes = int8.embed([change(crop) for crop in crops], "rgb")
        results["int8", name] = uerc_scores(rounded, people, probes)

    header = ("precision", "probes", "EER", "AUC", "rank-1", "FNMR at 1% FMR", "pooled EER")
    table = [
        [*key, *(f"{n:.4f}" for n in (x.eer, x.auc, x.rank1, x.fnmr_at_1pct_fmr, x.pooled_eer))]
        for key, x in results.items()
    ]
    cosines = (exact * rounded).sum(1)
    click.echo(f"{fp32.name}: {len(crops):,} images of {len(set(people))} people")
    click.echo(format_table(header, table))
    click.echo(f"cosine of int8 with fp32: mean {cosines.mean():.4f}, least {cosines.min():.4f}")


if __name__ == "__main__":
    main()
