"""`edgesight bench` and `doctor`, with real processes. No test depends on a speed."""

import csv
import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import toy_models as toys
from boards import PI, PI_FIRMWARE, make_board
from edgesight.backends import BACKENDS
from edgesight.media.images import SAMPLE_PHOTO
from edgesight.tasks.detector import DEFAULT_MODEL
from edgesight.tools import doctor
from edgesight.tools.bench import plan, process, sweep
from edgesight.tools.bench.result_files import read_result
from edgesight.tools.bench.results import Case, Engine, Run
from edgesight.tools.bench.sensors import Sensors
from edgesight.zoo.bundles import cached_bundle
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.weights import cached_path

QUICK = "--size", "320x240", "--seconds", 0.02, "--repeats", 1


@pytest.fixture
def bench(run):
    def bench(*options):
        ran = run("bench", *QUICK, "--json", "r.json", *options)
        return ran, read_result(Path("r.json")).cases

    return bench


@pytest.fixture
def sabotage(monkeypatch):
    """Runs a statement after each detection of a timed worker, on `self` and `faces`."""

    def sabotage(statement):
        prelude = f"""
import os, sys, time, edgesight
def detect(self, *arguments, real=edgesight.Detector.detect):
    faces = real(self, *arguments)
    if '"reference": false' in sys.argv[1]:
        {statement}
    return faces
edgesight.Detector.detect = detect
"""
        monkeypatch.setattr(process, "PROGRAM", prelude + process.PROGRAM)

    return sabotage


def test_a_sweep_measures_checks_and_writes_every_format(bench, tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit('the current folder was searched')")
    outputs = "--csv", "r.csv", "--markdown", "r.md", "--report", "r.html"
    ran, (photo, crowd) = bench("--scene", "photo", "--scene", "crowd", "--repeats", 2, *outputs)
    assert (ran.exit_code, photo.check.faces, crowd.check.faces) == (0, 1, 8)
    assert len(photo.runs) == 2 and photo.stages.network_ms > 0
    for x in photo.runs:
        assert x.frames == len(x.samples_ms) >= 3 and sum(x.samples_ms) <= 1001 * x.seconds
        assert 10 < x.steady_mb <= x.peak_mb < 100  # pytest's own size is not inherited
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [(x["scene"], x["status"]) for x in rows] == [("photo", "ok"), ("crowd", "ok")]
    assert "p99" in ran.stdout and "| crowd |" in (tmp_path / "r.md").read_text()
    assert (tmp_path / "r.html").read_text().count("<svg") == 2


def test_scenarios_on_a_pi(bench, tmp_path, monkeypatch):
    root = make_board(tmp_path / "pi", PI, monkeypatch, PI_FIRMWARE)
    monkeypatch.setattr("edgesight.cli.bench.Sensors", partial(Sensors, root))
    options = "--scenario", "throughput", "--scenario", "sustained", "--rate", 10000
    ran, (batches, sustained, paced) = bench(*options, "--threads", 2, "--seconds", 0.2)
    assert ran.exit_code == 0
    assert batches.runs[0].frames == 16 * len(batches.runs[0].samples_ms)
    assert paced.runs[0].due == 2000 >= paced.runs[0].missed >= 2000 - paced.runs[0].frames
    assert {x.clock_mhz for x in sustained.runs[0].readings} == {1500}
    for text in ("Over time", "Deadlines", "held back: clock capped, throttled", "Raspberry Pi 5"):
        assert text in ran.stdout


def test_an_ear_model_gets_a_crop_whatever_the_frame(bench, tmp_path):
    graph = toys.Graph()
    pooled = graph.op("Flatten", graph.op("GlobalAveragePool", graph.pyramid()[1]))
    graph.op("Gemm", pooled, graph.random.normal(size=(20, 16)), name="out")
    body = '[embedding]\noutput = "out"\nfalse_match_curve = [[0.01, 0.5]]'
    manifest = toys.save(tmp_path, graph.model("out", size=(64, 64)), body)
    ran, (stream, batches) = bench(
        "-m", manifest, "--scenario", "stream", "--scenario", "throughput"
    )
    assert (stream.case.kind, stream.case.width, stream.case.scene) == ("ear", 96, "ear")
    assert stream.status == batches.status == "ok" and "cut from" in ran.stdout


@pytest.mark.parametrize(
    ("statement", "status", "cause"),
    [
        ("faces.xyxy[:] += 40", "wrong", "agreement"),
        ("os.abort()", "crashed", "signal 6"),
        ("open('/home/ada/my files/x')", "crashed", "No such file or directory: 'x'"),
    ],
)
def test_a_bad_case_is_marked_and_the_rest_go_on(bench, sabotage, statement, status, cause):
    sabotage(f"if self.threads == 2: print('noise'); {statement}")
    ran, (bad, good) = bench("--threads", 2, "--threads", 1)
    assert (ran.exit_code, bad.status, good.status) == (1, status, "ok")
    assert cause in bad.message and status in ran.stdout
    assert json.loads(Path("r.json").read_text())["cases"][0]["summary"] is None


def test_a_hanging_case_is_ended(bench, sabotage, monkeypatch):
    sabotage("time.sleep(600)")
    monkeypatch.setattr(sweep, "HANG_SECONDS", 1)
    ran, (case,) = bench()
    assert (ran.exit_code, case.status) == (1, "crashed") and "not finished" in case.message


def test_the_budget_ends_a_slow_case(bench, sabotage):
    sabotage("time.sleep(600)")
    ran, cases = bench("--budget", 1, "--threads", 1, "--threads", 2)
    assert (ran.exit_code, [x.status for x in cases]) == (1, ["skipped"] * 2)


def test_peak_memory_keeps_what_steady_memory_forgets(bench, sabotage):
    sabotage("self.once = getattr(self, 'once', 0) or len(b'x' * 50_000_000)")
    (run,) = bench()[1][0].runs
    assert run.peak_mb - run.steady_mb == pytest.approx(50, abs=3)


def test_what_cannot_run_is_refused_and_fails_only_if_nothing_of_it_ran(bench):
    ran, (_, refused) = bench(
        "--backend", "native", "--backend", "onnxruntime", "--precision", "int8"
    )
    assert (ran.exit_code, refused.status) == (1, "refused")
    assert "int8 needs the native back end" in ran.stderr


def test_an_unreadable_image_is_named_and_the_rest_are_used(bench, tmp_path):
    shutil.copy(SAMPLE_PHOTO, tmp_path / "a.jpg")
    (tmp_path / "b.jpg").write_text("not an image")
    ran, (case,) = bench("--images", tmp_path)
    assert (ran.exit_code, case.status) == (1, "ok") and "b.jpg" in ran.stderr


def test_own_files_leave_no_path_in_the_result(weights, bench, tmp_path):
    folder = tmp_path / "secret place"
    folder.mkdir()
    shutil.copy(SAMPLE_PHOTO, folder / "secret.jpg")
    (folder / "mine.esb").write_bytes(cached_bundle(find_manifest("yunet-s")))
    text = find_manifest("yunet-s").path.read_text()
    (folder / "lost.toml").write_text(text.replace("yunet_s_dynamic", "x").replace("url", "#"))
    models = "--model", folder / "mine.esb", "--model", folder / "lost.toml"
    ran, (mine, lost) = bench(*models, "--images", folder)
    assert (mine.case.model, mine.status, lost.status) == ("mine.esb", "ok", "refused")
    assert mine.case.scene.startswith("images-") and "secret" in ran.stderr
    assert "secret" not in Path("r.json").read_text() + ran.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--size", "auto"), "WIDTHxHEIGHT"),
        (("--size", "0x5"), "from 1 to 8192"),
        (("--seconds", "nan"), "not from"),
        (("--model", "absent"), "no model is named"),
        (("--images", "."), "no images"),
        (("--json", "a", "--csv", "./a"), "a file of its own"),
        (("--json", "file/r.json"), "cannot be written"),
        (("--model", "file", "--json", "file"), "would be overwritten"),
    ],
)
def test_bad_options_are_refused_before_any_work(run, options, cause, monkeypatch):
    monkeypatch.delattr(sweep.Sweep, "run")
    Path("file").write_text("kept")
    ran = run("bench", *options)
    assert ran.exit_code and cause in ran.stderr and Path("file").read_text() == "kept"


def test_damaged_weights_do_not_count_as_installed(monkeypatch, tmp_path):
    monkeypatch.delenv("EDGESIGHT_MODELS", raising=False)
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path))
    path = cached_path(find_manifest("yunet-n"))
    path.parent.mkdir(parents=True)
    path.write_bytes(b"half a download")
    assert "yunet-n" not in plan.installed_models()


def test_the_tour_varies_every_setting_and_fits_a_slow_board(weights, monkeypatch, tmp_path):
    monkeypatch.setattr(plan, "usable_cores", lambda: 4)
    models = plan.name_models(plan.installed_models())
    cases = plan.tour(models, "cpu", None, vary_all=False)
    assert cases[0] == Case(DEFAULT_MODEL) and {x.model for x in cases} == set(models)
    assert {x.backend for x in cases} == set(BACKENDS) and {x.threads for x in cases} == {1, 4}

    now = [0.0]

    def measure(self, outcome, reference):
        now[0] += 2.5
        runs = (*outcome.runs, Run([1.0], *[1] * 7))
        return replace(outcome, status="ok", engine=Engine("int8", "neon"), runs=runs)

    monkeypatch.setattr(sweep, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(sweep.Sweep, "_measure", measure)
    monkeypatch.setattr(sweep.Sweep, "_reference", lambda *_: {})
    slow = sweep.Sweep(models, [], sweep.Effort(budget=45), None, tmp_path)
    assert len(list(slow.run(cases, skip_twins=True))) == 3 * len(cases)
    repeats = [len(x.runs) for x in slow.outcomes.values()]
    assert now[0] <= 45 and repeats[:5] == [3] * 5 and not any(repeats[5:])
    assert replace(cases[0], precision="int8") not in slow.outcomes


def test_doctor_tells_absent_from_broken(run, weights, tmp_path, monkeypatch):
    (tmp_path / "shaky.py").write_text("import os; os.abort()")
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('built for numpy 1')")
    monkeypatch.syspath_prepend(tmp_path)
    packages = dict.fromkeys(("click_absent", "shaky", "numpy"), ("tests", "eval"))
    monkeypatch.setattr(doctor, "_PACKAGES", packages)
    ran = run("doctor", "--json")
    found = {x["subject"]: x for x in json.loads(ran.stdout)}
    subjects = (*packages, "native back end", "onnxruntime back end")
    assert [found[x]["state"] for x in subjects] == ["absent", "broken", "ok", "ok", "broken"]
    assert found["click_absent"]["fix"].endswith("-m pip install 'edgesight[eval]'")
    assert "built for numpy 1" in found["onnxruntime back end"]["detail"] and ran.exit_code == 1
