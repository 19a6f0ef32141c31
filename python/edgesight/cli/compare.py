"""`edgesight compare`."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path

import click

from edgesight.cli.report_files import ReportFiles, file_options
from edgesight.tools.bench import comparison_report, report
from edgesight.tools.bench.compare import compare_sides, read_sides, result_files
from edgesight.tools.bench.result_files import to_json


@click.command()
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--threshold",
    type=click.IntRange(0, 1000),
    default=5,
    show_default=True,
    help="The smallest change that counts, in percent.",
)
@click.option("--fail-on-regression", is_flag=True, help="Exit with 1 if any case got worse.")
@file_options
def compare(
    results: tuple[Path, ...], threshold: int, fail_on_regression: bool, **outputs: str | None
) -> None:
    """Set results of `bench --json` side by side. The first is the baseline.

    A folder stands for repeated runs of the same thing. One file alone is shown as `bench` did.
    """
    files = ReportFiles(**outputs)
    files.check((file for path in results for file in result_files(path)), len(results) > 1)
    sides = read_sides(results)
    if len(sides) == 1 and (fail_on_regression or len(sides[0].results) > 1):
        raise click.UsageError("a comparison needs two results, or two folders of them")
    if len(sides) == 1:
        (result,) = sides[0].results
        sections = partial(report.sections, result)
        files.write(report.title(result), sections, report.records(result), lambda: to_json(result))
        return

    rows = compare_sides(sides, threshold / 100)
    records = comparison_report.records(rows)
    files.write(
        "edgesight: " + ", ".join(side.name for side in sides),
        partial(comparison_report.sections, sides, rows, threshold / 100),
        records,
        lambda: json.dumps(records) + "\n",
    )
    if not fail_on_regression:
        return
    if worse := sum(row.regressed for row in rows):
        raise click.ClickException(f"cases that regressed: {worse}")
    for side in sides[1:]:
        if not any(x.time.ratio and x.time.ratio.low for x in rows if x.side == side.name):
            raise click.ClickException(
                "nothing could be judged: both results need the same case, with at least 2 repeats"
            )
