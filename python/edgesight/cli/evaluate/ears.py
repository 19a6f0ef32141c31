"""`edgesight eval ears`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from edgesight.cli.common import FILE, FOLDER, json_option, plot_option
from edgesight.cli.ear import each_readable, exit_unless_all, load_recognizer, recognizer_options
from edgesight.core.errors import ArgumentError
from edgesight.core.files import protect_inputs
from edgesight.core.tables import format_table, printable
from edgesight.evaluate.ears import false_match_curve, find_people, uerc_scores
from edgesight.evaluate.ears.galleries import GalleryErrors, default_galleries
from edgesight.evaluate.ears.groups import read_groups
from edgesight.evaluate.ears.uerc import FALSE_MATCH_RATES, Figures
from edgesight.evaluate.plots import Panel, save_plot

_HEADINGS = {"eer": "EER", "auc": "AUC", "rank1": "rank-1", "fnmr_at_1pct_fmr": "FNMR at 1% FMR"}
_GALLERY_HEADINGS = ("default gallery", "images each", "strangers accepted", "members missed")


@click.command()
@click.argument("folder", type=FOLDER)
@click.option(
    "--groups",
    type=FILE,
    help="A CSV file with the columns person and group. Adds each group's figures.",
)
@click.option(
    "--group-by", multiple=True, metavar="COLUMN", help="Another column; repeat to combine."
)
@plot_option
@json_option
@recognizer_options
def ears(
    folder: Path,
    groups: Path | None,
    group_by: tuple[str, ...],
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Ear recognition by the UERC protocol, and the errors of default galleries.

    FOLDER has one subfolder for each person.
    """
    if group_by and not groups:
        raise ArgumentError("--group-by names a column of the --groups file, and there is none")
    people = find_people(folder)
    group_of = read_groups(groups, people, group_by) if groups else None
    owners = {path: person for person, paths in people.items() for path in paths}
    protect_inputs(plot, owners)
    recognizer = load_recognizer(options)
    embedded = dict(each_readable(recognizer.embed, list(owners), options["threads"]))
    embeddings, labels = list(embedded.values()), [owners[x] for x in embedded]
    scores = uerc_scores(embeddings, labels, groups=group_of)
    if recognizer.false_match_curve:
        galleries, curve = default_galleries(recognizer, embeddings, labels), None
    else:
        galleries, curve = [], false_match_curve(embeddings, labels)

    settings = {
        "model": recognizer.name,
        "backend": recognizer.backend,
        "precision": recognizer.precision,
    }
    rows = [("everybody", scores), *scores.groups.items()]
    if as_json:
        report = settings | _fields(scores) | {"pooled_eer": scores.pooled_eer}
        report["images_left_out"] = len(owners) - len(embedded)
        report["galleries"] = [x._asdict() for x in galleries]
        if curve:
            report["false_match_curve"] = curve
        if groups:
            report["groups"] = {name: _fields(x) for name, x in scores.groups.items()}
            report["gini"] = scores.gini
        click.echo(json.dumps(report))
    else:
        click.echo(printable(", ".join(f"{key} {value}" for key, value in settings.items())))
        click.echo(
            format_table(("group", "people", "images", *_HEADINGS.values()), map(_row, rows))
        )
        click.echo(f"EER pooled over all pairs of images: {scores.pooled_eer:.4f}")
        if groups:
            click.echo(f"Gini index of the groups' EERs: {scores.gini:.4f}")
        if curve:
            click.echo("\nA gallery needs a curve. Add this one to the manifest's [embedding]:")
            click.echo(f"false_match_curve = {json.dumps(curve)}")
        else:
            click.echo(f"\n{format_table(_GALLERY_HEADINGS, map(_gallery_row, galleries))}")
    if plot:
        save_plot(plot, [_panel(recognizer.name, rows)])
    exit_unless_all(len(embedded), len(owners))


def _fields(figures: Figures) -> dict[str, Any]:
    return {key: getattr(figures, key) for key in ("people", "images", *_HEADINGS)}


def _row(named: tuple[str, Figures]) -> list[object]:
    name, figures = named
    return [
        name,
        figures.people,
        figures.images,
        *(f"{getattr(figures, x):.4f}" for x in _HEADINGS),
    ]


def _gallery_row(errors: GalleryErrors) -> list[object]:
    call = "verify" if errors.people == 1 else f"identify among {errors.people}"
    return [call, errors.images, f"{errors.strangers_accepted:.2%}", f"{errors.members_missed:.1%}"]


def _panel(model: str, rows: list[tuple[str, Figures]]) -> Panel:
    curves = {
        f"EER {x.eer:.3f}: {printable(name)}": (FALSE_MATCH_RATES[1:], x.roc[1:])
        for name, x in rows
    }
    axes = ("False match rate", "True match rate")
    return Panel(printable(model), *axes, curves, x_limits=(1e-4, 1), y_limits=(0, 1), log_x=True)
