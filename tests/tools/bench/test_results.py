"""Stored results, their reports, and `edgesight compare`."""

import csv
import html.parser
import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from edgesight.core.files import write_whole
from edgesight.tools.bench.compare import Side, compare_sides
from edgesight.tools.bench.result_files import read_result, to_json
from edgesight.tools.bench.results import Case, Engine, Outcome
from support import ROOT

PINNED = ROOT / "tests/formats/bench-v1.json"
SAMPLE = read_result(PINNED)


def result(*medians, peak=40.0, status="ok", model="m", **fields):
    """A process for each median. Its many samples are nearly alike, as real ones are."""
    jitter = np.linspace(0.999, 1.001, 51)
    run = SAMPLE.cases[0].runs[0]
    runs = tuple(replace(run, samples_ms=(x * jitter).tolist(), peak_mb=peak) for x in medians)
    outcome = Outcome(Case(model), status, stages=SAMPLE.cases[0].stages, runs=runs)
    return replace(SAMPLE, **{"label": "", "cases": (outcome,)} | fields)


def save(**results):
    for name, content in results.items():
        write_whole(Path(f"{name}.json"), to_json(content))
    return [f"{name}.json" for name in results]


def test_version_1_opens_whole(run):
    def rounded(text):
        return json.loads(text, parse_float=lambda x: float(f"{float(x):.9g}"))

    assert rounded(run("compare", PINNED, "--json", "-").stdout) == rounded(PINNED.read_text())
    assert [x.status for x in SAMPLE.cases] == ["ok", "refused"] * 3
    assert "A made-up board" in run("compare", PINNED).stdout


@pytest.mark.parametrize(
    ("after", "verdict", "status"),
    [
        (result(10.3, 10.31, 10.32), "same", 0),  # certain, but no more than drift
        (result(10.0, 10.5, 14.0), "unclear", 0),
        (result(12.0, 12.1, 12.2), "slower", 1),
        (result(8.0, 8.1, 8.2), "faster", 0),
        (result(10.0, 10.1, 10.2, peak=50.0), "same", 1),
        (result(1.0, status="wrong"), "wrong", 1),
        (result(status="crashed"), "crashed", 1),
        (result(status="refused"), "refused", 1),
        (result(20.0), "no repeats", 1),
        (result(10.0, 10.1, model="other"), "not run", 1),
    ],
)
def test_verdicts_and_the_exit_status(run, after, verdict, status):
    files = save(before=result(10.0, 10.05, 10.1), after=after)
    ran = run("compare", *files, "--fail-on-regression", "--json", "-")
    assert (json.loads(ran.stdout)[1]["time_verdict"], ran.exit_code) == (verdict, status)
    ran = run("compare", *files)
    assert ran.exit_code == 0 and verdict in ran.stdout


def test_auto_meets_the_precision_that_it_came_to_or_else_itself():
    def side(asked, ran):
        (x,) = result(1.0, 1.0).cases
        x = replace(x, case=Case("m", precision=asked), engine=Engine(ran, "neon"))
        return Side(asked + ran, [replace(SAMPLE, cases=(x,))])

    for other, shown in ((side("int8", "int8"), "int8"), (side("auto", "fp32"), "auto")):
        _, row = compare_sides([side("auto", "int8"), other], 0.05)
        assert (row.case.precision, row.time.verdict) == (shown, "same")


def test_noise_between_processes_is_seldom_called_a_change():
    random = np.random.default_rng(0)
    verdicts = []
    for _ in range(200):
        sides = [Side(x, [result(*random.lognormal(2, 0.08, 3))]) for x in "ab"]
        verdicts.append(compare_sides(sides, 0.05)[1].time.verdict)
    assert verdicts.count("slower") + verdicts.count("faster") <= 4


def test_folders_of_runs_show_drift_that_one_run_hides(run):
    for side, speeds in (("old", (10, 12, 11)), ("new", (12, 11, 10))):
        save(**{f"{side}/{i}": result(x, x + 0.01, x + 0.02) for i, x in enumerate(speeds)})
    assert run("compare", "old/0.json", "new/0.json", "--fail-on-regression").exit_code == 1
    ran = run("compare", "old", "new", "--fail-on-regression")
    assert ran.exit_code == 0 and "Time: 1 same" in ran.stdout


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [x for name, x in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("count", [1, 2])
def test_names_stay_text_in_every_format(run, count):
    name = "=1+1;@a|<script>$\\frac$[x](y)"
    hostile = result(1.0, 1.1, model=name, label="\x1b[2J<script>\n# x")
    outputs = "--csv", "o.csv", "--markdown", "o.md", "--report", "o.html"
    ran = run("compare", *save(a=hostile, b=hostile)[:count], *outputs)
    assert ran.exit_code == 0 and "\x1b" not in ran.stdout
    row = next(csv.DictReader(Path("o.csv").read_text().splitlines()))
    assert row["model"] == "'" + name.replace(";", ";'")
    markdown = Path("o.md").read_text()
    assert not re.search(r"(?<!\\)[<\[$]|a\||\n# x", markdown)
    assert name in re.sub(r"\\(.)", r"\1", markdown)
    page = Page(Path("o.html").read_text())
    assert "svg" in page.tags and "script" not in page.tags and name in page.texts
    assert all(link.startswith("#") for link in page.links)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_that_windows_saved_is_the_same(tmp_path, encoding):
    (tmp_path / "r.json").write_text(PINNED.read_text(), encoding)
    assert read_result(tmp_path / "r.json") == SAMPLE


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda x: x[:500], "cut short"),
        (lambda x: "[1]", "not a result"),
        (lambda x: x.replace('"version": 1', '"version": 2'), "upgrade edgesight"),
        (lambda x: x.replace('"samples_ms": [', '"samples_ms": [NaN, '), "samples_ms must be"),
        (lambda x: x.replace('"samples_ms": [', '"samples_ms": [0, '), "must be positive"),
        (lambda x: x.replace('"runs": [', '"runs": [3, ', 1), "each run must be"),
        (lambda x: x.replace('"machine"', '"device"'), "machine is missing"),
    ],
)
def test_a_damaged_result_is_named(run, damage, cause):
    Path("bad.json").write_text(damage(PINNED.read_text()))
    ran = run("compare", PINNED, "bad.json")
    assert ran.exit_code == 1 and "bad.json" in ran.stderr and cause in ran.stderr


def test_an_input_is_never_overwritten(run):
    files = save(a=result(1.0), b=result(1.0))
    assert "would be overwritten" in run("compare", *files, "--json", "b.json").stderr
    assert read_result(Path("b.json")) == result(1.0)


def test_only_the_html_report_needs_matplotlib(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert run("compare", PINNED, "--csv", "a", "--markdown", "b").exit_code == 0
    assert "[eval] extra" in run("bench", "--report", "r.html").stderr
