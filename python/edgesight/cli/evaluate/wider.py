"""`edgesight eval wider`."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import Any

import click

from edgesight.cli.common import FILE
from edgesight.cli.evaluate.runs import print_report, run_model, run_options, take_results
from edgesight.core.tables import format_table, printable
from edgesight.evaluate import fairness
from edgesight.evaluate import wider as data_set
from edgesight.evaluate.listings import Scored
from edgesight.evaluate.plots import Panel, save_plot
from edgesight.evaluate.precision import Matches


@click.command()
@run_options
@click.option(
    "--operating-threshold",
    type=float,
    help="Also give recall and precision at this score. Default: the model's threshold in use.",
)
@click.option(
    "--groups",
    "groups_file",
    type=FILE,
    help="A CSV table of faces and their groups, such as skin tones, to give recall by.",
)
def wider(
    folder: Path,
    as_json: bool,
    plot: Path | None,
    results: Path | None,
    save_results: Path | None,
    operating_threshold: float | None,
    groups_file: Path | None,
    **options: Any,
) -> None:
    """Average precision and recall on the WIDER FACE validation images that are present.

    FOLDER holds WIDER_val and the ground_truth folder of the official evaluation tools.
    """
    images = labels = data_set.read_labels(folder)
    paths: Sequence[Path] = ()
    if not results or data_set.has_images(folder):
        present = data_set.present_images(folder, labels)
        paths, images = [path for path, _ in present], [image for _, image in present]
    groups = fairness.read_groups(groups_file, images) if groups_file else None
    if results:
        findings = take_results(results, lambda: data_set.read_results(results, images), options)
    else:
        findings = run_model(paths, save_results, **options)
    if save_results:
        data_set.write_results(save_results, images, findings.final)
    if trial := findings.trial:
        if operating_threshold is None:
            operating_threshold = trial.operating.score_threshold
        operating_threshold = max(operating_threshold, trial.detector.score_threshold)

    matches = Matches(images, findings.final)
    figures: dict[str, Any] = {
        "ap": matches.average_precision(),
        "ap_50_95": matches.strict_average_precision(),
        "operating_threshold": operating_threshold,
        "operating_precision": matches.precision_at(operating_threshold),
        "recall": matches.recall_by_attribute(operating_threshold),
    }
    if groups:
        scores = matches.face_scores()
        passed = scores > -inf if operating_threshold is None else scores >= operating_threshold
        figures["groups"] = fairness.recall_by_group(groups, images, passed)

    def score(found: Sequence[Scored]) -> dict[str, float]:
        return Matches(images, found).average_precision()

    print_report(findings, len(labels), figures, _tables(figures), "ap", score, as_json)
    if plot:
        curves = {f"{x}, AP {figures['ap'][x]:.3f}": xy for x, xy in matches.curves().items()}
        title = f"{findings.name} on {len(images):,} WIDER FACE images"
        save_plot(plot, [Panel(title, "recall", "precision", curves, {}, (0, 1), (0, 1.01))])
    if findings.unscored:
        raise SystemExit(1)


def _tables(figures: dict[str, Any]) -> list[str]:
    rows = [(x, f"{ap:.4f}", f"{figures['ap_50_95'][x]:.4f}") for x, ap in figures["ap"].items()]
    tables = [format_table(("level", "AP", "AP 0.5:0.95"), rows)]
    threshold = figures["operating_threshold"]
    shares = {"recall": "recall"}
    if threshold is not None:
        shares["operating_recall"] = f"at {threshold:g}"
    kinds = [
        (f"{attribute}: {name}", f"{x['faces']:,}", *(f"{x[key]:.3f}" for key in shares))
        for attribute, named in figures["recall"].items()
        for name, x in named.items()
    ]
    tables.append(format_table(("kind of face", "faces", *shares.values()), kinds))
    if "groups" in figures:
        groups = [
            (
                printable(f"{column}: {value}"),
                f"{x['faces']:,}",
                f"{x['recall']:.3f}",
                "{:.3f} to {:.3f}".format(*x["interval"]),
            )
            for column, named in figures["groups"].items()
            for value, x in named.items()
        ]
        faces = f"faces from {fairness.LEAST_HEIGHT} px"
        header = ("group", faces, [*shares.values()][-1], "95% interval")
        tables.append(format_table(header, groups))
    if figures["operating_precision"] is not None:
        tables.append(f"precision at {threshold:g}: {figures['operating_precision']:.3f}")
    return tables
