"""`edgesight eval fddb`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from edgesight.cli.evaluate.runs import print_report, run_model, run_options, take_results
from edgesight.core.tables import format_table
from edgesight.evaluate import fddb as data_set
from edgesight.evaluate.listings import Scored
from edgesight.evaluate.plots import Panel, save_plot
from edgesight.evaluate.roc import MOST_FALSE_POSITIVES, Roc, roc

_HEADLINE = 1000
_FALSE_POSITIVES = (0, 10, 50, 100, 200, 500, _HEADLINE, MOST_FALSE_POSITIVES)


@click.command()
@run_options
def fddb(
    folder: Path,
    as_json: bool,
    plot: Path | None,
    results: Path | None,
    save_results: Path | None,
    **options: Any,
) -> None:
    """Discrete and continuous ROC on the FDDB images that are present.

    FOLDER holds FDDB-folds and originalPics.
    """
    present = data_set.present_images(folder, data_set.read_labels(folder))
    paths, images = [path for path, _ in present], [image for _, image in present]
    if results:
        findings = take_results(results, lambda: data_set.read_results(results, images), options)
        findings.sizes = list(map(data_set.image_size, paths))
    else:
        findings = run_model(paths, save_results, **options)
    if save_results:
        data_set.write_results(save_results, images, findings.final)

    def trace(found: Sequence[Scored]) -> Roc:
        sizes = (size or (1, 1) for size in findings.sizes)
        return roc(list(zip((image.ellipses for image in images), found, sizes, strict=True)))

    def score(found: Sequence[Scored]) -> dict[str, float]:
        return trace(found).rates_at(_HEADLINE)

    curve = trace(findings.final)
    points = [{"false_positives": n} | curve.rates_at(n) for n in _FALSE_POSITIVES]
    figures = {
        "faces": sum(len(image.ellipses) for image in images),
        "detections": sum(len(found.scores) for found in findings.final),
        "rate_at_1000": curve.rates_at(_HEADLINE),
        "roc": points,
    }
    rows = [
        (f"{x['false_positives']:,}", f"{x['discrete']:.4f}", f"{x['continuous']:.4f}")
        for x in points
    ]
    tables = [
        format_table(("false positives", "discrete", "continuous"), rows),
        f"{figures['faces']:,} faces; {figures['detections']:,} detections",
    ]
    print_report(findings, data_set.IMAGES_IN_SET, figures, tables, "rate_at_1000", score, as_json)
    if plot:
        curves = {x: (curve.false_positives, getattr(curve, x)) for x in ("discrete", "continuous")}
        title = f"{findings.name} on {len(images):,} FDDB images"
        limits = (0, min(max(curve.false_positives[-1], 1), MOST_FALSE_POSITIVES)), (0, 1)
        save_plot(
            plot, [Panel(title, "false positives", "true-positive rate", curves, {}, *limits)]
        )
    if findings.unscored:
        raise SystemExit(1)
