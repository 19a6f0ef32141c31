"""`bench`, `doctor`, `models` and `eval` with LiteRT, also on models with no .tflite file."""

import json
import sys
from pathlib import Path

import edgesight as es
import pooch
import pytest
from edgesight.tools import doctor
from edgesight.tools.bench import plan
from edgesight.tools.bench.result_files import read_result
from edgesight.tools.bench.sensors import Sensors
from reference import PLAIN
from support import ROOT

FACE = ROOT / "tests/formats/export-v1-face.tflite"
SLIM = "version-slim-320_without_postprocessing.tflite"


@pytest.fixture
def bench(run):
    def bench(*options):
        ran = run("bench", "--seconds", 0.02, "--repeats", 1, "--json", "r.json", *options)
        return ran, read_result(Path("r.json")).cases

    return bench


@pytest.fixture
def bare(weights, monkeypatch, tmp_path):
    """A machine with nothing but the embedded model."""
    monkeypatch.delenv("EDGESIGHT_MODELS")
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path / "home"))


def test_bench_picks_a_model_that_litert_runs_and_checks_it_where_it_can(bench, weights):
    ran, (same, letterboxed) = bench("--backend=litert", "--size=640x480", "--size=640x360")
    assert (ran.exit_code, same.status, letterboxed.status) == (0, "ok", "unchecked")
    assert same.case.model.startswith("ulfg") and same.engine.version


def test_bench_says_how_to_get_a_tflite_file(bench):
    ran, (case,) = bench("--backend", "litert", "--model", "nano")
    assert (ran.exit_code, case.status) == (1, "refused") and "edgesight export" in ran.stderr


def test_bench_runs_a_tflite_file_on_litert_and_keeps_a_delegates_folder_private(bench, tmp_path):
    ran, (case,) = bench("--model", FACE, "--device", f"delegate:{tmp_path}/libabsent.so")
    assert (ran.exit_code, case.case.backend) == (1, "litert")
    assert case.case.device == "delegate:libabsent.so" and "cannot be loaded" in case.message
    assert tmp_path.name not in Path("r.json").read_text()


def test_the_tour_has_litert_only_where_its_file_is_here(weights):
    def on_litert(*sources, vary_all=False):
        cases = plan.tour(plan.name_models(sources), "cpu", None, vary_all)
        return {x.model for x in cases if x.backend == "litert"}

    assert on_litert("nano", "ulfg-rfb-320", "ulfg-slim-320") == {"ulfg-rfb-320"}
    assert on_litert("nano", str(FACE), vary_all=True) == {FACE.name}


def test_doctor_downloads_nothing_to_try_litert(bare, monkeypatch):
    monkeypatch.setattr(doctor, "_PACKAGES", {})
    monkeypatch.setattr(doctor, "BACKENDS", ["litert"])
    found = next(x for x in doctor.examine(Sensors()) if x.subject == "litert back end")
    assert found.state == "ok" and "no .tflite model" in found.detail


def test_no_runtime_is_an_error_that_names_the_extra(monkeypatch):
    for package in ("ai_edge_litert", "tflite_runtime"):
        monkeypatch.setitem(sys.modules, package, None)
        monkeypatch.delitem(sys.modules, f"{package}.interpreter", raising=False)
    with pytest.raises(es.DeviceError, match=r"\[litert\] extra"):
        es.Detector(FACE, backend="litert")


def test_a_published_file_is_downloaded_once_and_alone(bare, weights, monkeypatch, run):
    urls = []

    def retrieve(url, known_hash, name, folder, progressbar):
        urls.append(url)
        folder.mkdir(parents=True)
        (folder / name).write_bytes((weights / name).read_bytes())

    monkeypatch.setattr(pooch, "retrieve", retrieve)
    assert (
        run("models", "get", "ulfg-slim-320", "--backend", "litert").stdout.strip().endswith(SLIM)
    )
    es.Detector("ulfg-slim-320", backend="litert")
    assert [url.endswith(f"/tflite/pretrained/{SLIM}") for url in urls] == [True]


def test_a_published_file_can_be_carried_over(bare, weights, run):
    assert not plan.has_tflite_here("ulfg-slim-320")
    assert run("models", "add", weights / SLIM).stdout == "added ulfg-slim-320\n"
    assert plan.has_tflite_here("ulfg-slim-320")


@pytest.mark.parametrize("name", ["ulfg-slim-320", "ulfg-rfb-320"])
def test_published_files_are_as_accurate_as_on_onnxruntime(name, run, weights, data):
    ran = run("eval", "wider", data / "wider", "--json", "-m", name, "--backend=litert")
    assert list(json.loads(ran.stdout)["ap"].values()) == pytest.approx(PLAIN[name], abs=0.005)
