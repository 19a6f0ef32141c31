"""`edgesight export`, with the real converter."""

import json
import shutil
import sysconfig
from pathlib import Path

import edgesight as es
import numpy as np
import pytest
import toy_ears as ears
import toy_models as toys
from edgesight.core.references import Form
from edgesight.tools.bench.plan import TimedModel
from edgesight.tools.export import converter, tflite
from edgesight.zoo.locations import zoo_folder
from reference import PLAIN
from support import ROOT, as_rows, assert_same_rows, need


@pytest.fixture(scope="module")
def program():
    try:
        return converter.find_converter()
    except es.DeviceError as error:
        need(False, str(error))


@pytest.fixture
def export(program, run, monkeypatch):
    monkeypatch.setattr(tflite, "find_converter", lambda: program)  # it takes a second each time

    def export(*arguments):
        ran = run("export", *arguments)
        assert ran.exit_code == 0, ran.stderr
        return Path(ran.stdout.partition(":")[0])

    return export


@pytest.mark.parametrize("name", ["nano", "faceboxes", "retinaface-mnet"])
def test_an_export_finds_the_originals_faces_at_any_size(name, export, weights, crowd, photo):
    path = export(name)
    assert TimedModel(str(path), "face", Form.TFLITE).reference == name
    exported, original = es.Detector(path, backend="litert"), es.Detector(name, precision="fp32")
    for image in (crowd[:501, :703], photo):
        assert_same_rows(as_rows(exported.detect(image)), as_rows(original.detect(image)), 0.05)


def test_an_exported_yunet_is_as_accurate_as_on_onnxruntime(export, run, weights, data):
    ran = run(
        "eval", "wider", data / "wider", "--json", "-m", export("yunet-s"), "--backend=litert"
    )
    assert list(json.loads(ran.stdout)["ap"].values()) == pytest.approx(PLAIN["yunet-s"], abs=0.005)


def test_a_fixed_size_is_letterboxed(export, weights, photo):
    exported = es.Detector(export("ulfg-masked-640", "--size", "256x192"), backend="litert")
    original = es.Detector("ulfg-masked-640", precision="fp32", size=(256, 192))
    assert exported.plan(100, 900).passes[0].size == (256, 192)
    assert exported.classes == original.classes
    assert_same_rows(as_rows(exported.detect(photo)), as_rows(original.detect(photo)), 0.05)


def test_a_gallery_accepts_the_exported_edgeear(export, tmp_path):
    manifest = zoo_folder() / "edgeear-earvn.toml"
    if not manifest.with_suffix(".onnx").exists():
        manifest = ears.save(tmp_path, ears.hybrid())
    original = es.EarRecognizer(manifest, precision="fp32")
    exported, crops = es.EarRecognizer(export(manifest), backend="litert"), ears.crops(3)
    np.testing.assert_allclose(exported.embed(crops), original.embed(crops), atol=1e-4)
    assert exported.false_match_curve == original.false_match_curve
    assert exported.matching == original.matching
    # The crops show no ears, and only a fixed threshold takes such pictures.
    with es.Gallery(tmp_path / "people.db", original, threshold=0.5) as gallery:
        gallery.enroll("ada", crops[:1])
    with es.Gallery(tmp_path / "people.db", exported, threshold=0.5) as gallery:
        assert gallery.verify("ada", crops[0]).score > 0.999


def test_a_mismatch_is_refused_and_the_earlier_file_kept(run, tmp_path, monkeypatch):
    """The stored export is of the same graph with other weights."""
    other = (ROOT / "tests/formats/export-v1-face.tflite").read_bytes()
    monkeypatch.setattr(tflite, "find_converter", lambda: "")
    monkeypatch.setattr(tflite, "convert", lambda *_: other[: other.index(b"PK\3\4")])
    Path("toy.tflite").write_bytes(b"earlier")
    ran = run("export", toys.save(tmp_path, toys.ssd(toys.Graph(seed=1))), "--overwrite")
    assert ran.exit_code == 1 and "does not match the original" in ran.stderr
    assert Path("toy.tflite").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "needs the program onnx2tf"),
        ("echo 1.29.24", "needs onnx2tf 2.6 or later"),
        ('[ "$1" = --version ] && echo 2.6.9 && exit; echo no Foo >&2; exit 1', "it: no Foo"),
    ],
)
def test_a_missing_old_or_failing_converter_is_named(script, message, run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path))
    if script:
        Path("onnx2tf").write_text(f"#!/bin/sh\n{script}\n")
        Path("onnx2tf").chmod(0o755)
    ran = run("export", toys.save(tmp_path, toys.ssd()))
    assert ran.exit_code == 1 and message in ran.stderr and not Path("toy.tflite").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nano", "--size", "100x100"], "multiples of 16"),
        (["nano", "-o", "nano.onnx"], "must end in .tflite"),
        (["nano.esb"], "only a name or a manifest"),
    ],
)
def test_bad_arguments_are_refused(arguments, message, run):
    ran = run("export", *arguments)
    assert ran.exit_code == 1 and message in ran.stderr


def test_published_weights_are_never_overwritten(run, weights, tmp_path, monkeypatch):
    path = shutil.copy(weights / "version-slim-320_without_postprocessing.tflite", tmp_path)
    monkeypatch.setenv("EDGESIGHT_MODELS", str(tmp_path))
    assert "would be overwritten" in run("export", "ulfg-slim-320", "-o", path).stderr
