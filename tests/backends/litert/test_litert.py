"""The LiteRT back end. These run under either runtime, and import neither onnx nor OpenCV."""

import ctypes
import importlib
import io
import json
import os
import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import edgesight as es
import numpy as np
import pytest
from edgesight.backends import interpreters
from edgesight.media.images import SAMPLE_PHOTO
from edgesight.tools import doctor
from edgesight.zoo.locations import zoo_folder
from support import (
    ROOT,
    as_rows,
    assert_identical,
    assert_one_face,
    assert_same_rows,
    call,
    need,
    run_python,
)

FACE, EAR = (ROOT / f"tests/formats/export-v1-{kind}.tflite" for kind in ("face", "ear"))
ORIGINAL = dict(np.load(ROOT / "tests/formats/export-v1.npz"))  # onnxruntime's answers
IMAGE, SAMPLE_FACE = ORIGINAL["image"], [178, 64, 269, 176]
SLIM = "version-slim-320_without_postprocessing.tflite"

Detector = partial(es.Detector, backend="litert")
EarRecognizer = partial(es.EarRecognizer, backend="litert")


@pytest.fixture(scope="module")
def delegate(tmp_path_factory):
    need(shutil.which("cc"), "there is no C compiler")
    library = tmp_path_factory.mktemp("delegate") / "libtest.so"
    call("cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("delegate.c"), "-ldl")
    return library


@pytest.mark.parametrize("given", [Path, Path.read_bytes])
def test_stored_exports_give_their_originals_answers(given):
    assert_same_rows(as_rows(Detector(given(FACE)).detect(IMAGE)), ORIGINAL["faces"], 0.01)
    ears = EarRecognizer(given(EAR))
    np.testing.assert_allclose(ears.embed(IMAGE), ORIGINAL["embedding"], atol=1e-5)
    assert (ears.name, ears.weights_id) == ("toy-ear", ORIGINAL["weights_id"])


@pytest.mark.parametrize("name", ["ulfg-slim-320", "ulfg-rfb-320"])
def test_published_files_run_by_name_and_are_letterboxed(name, weights):
    detector = Detector(name)
    assert_one_face(detector.detect(SAMPLE_PHOTO), SAMPLE_FACE, 0.8)
    assert {x.size for x in detector.plan(1920, 1080).passes} == {(320, 240)}
    assert len(detector.detect(np.zeros((1, 1, 3), np.uint8))) == 0


def test_a_published_file_is_known_by_its_content(weights, tmp_path):
    assert Detector(shutil.copy(weights / SLIM, tmp_path / "é 顔.TFLITE")).name == "ulfg-slim-320"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('boxes = "Identity"', 'boxes = "loc"', "no output 'loc'; it has: Identity, Identity_1"),
        ('"Identity_1[1]"', '"Identity_1"', "gives 2 values"),
        ("[32, 48]", "[32]", "the manifest has 4120 anchors"),
        ("size = [320, 240]", "size = [640, 480]", r"it has \(320, 240\)"),
        ('sha256 = "d0', 'sha256 = "00', "its SHA-256 is not"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(old, new, message, weights, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text((zoo_folder() / "ulfg-slim-320.toml").read_text().replace(old, new))
    with pytest.raises(es.ModelError, match=message):
        Detector(path)


def _of_a_later_format(content):
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("edgesight.json", json.dumps({"format": 2}))
    return file.getvalue()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: b"", "empty"),
        (lambda x: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (lambda x: b"<!DOCTYPE html>", "HTML"),
        (lambda x: x[: len(x) // 2], "cut short"),
        (lambda x: x[:9000] + bytes([x[9000] ^ 1]) + x[9001:], "damaged"),
        (lambda x: x[:-300] + bytes([x[-300] ^ 1]) + x[-299:], "damaged"),
        (_of_a_later_format, "upgrade edgesight"),
    ],
)
def test_a_damaged_file_is_named(spoil, message, tmp_path):
    (tmp_path / "bad.tflite").write_bytes(spoil(FACE.read_bytes()))
    with pytest.raises(es.ModelError, match=rf"bad\.tflite: .*{message}"):
        Detector(tmp_path / "bad.tflite")


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (None, {}, es.ModelError, "nano has no published .tflite.*edgesight export"),
        ("absent.tflite", {}, es.ModelError, "absent.tflite: No such file"),
        (EAR, {}, es.ModelError, "is an ear model"),
        (zoo_folder() / "nano.esb", {}, es.ModelError, "native back end only"),
        (FACE, {"backend": "native"}, es.ModelError, "needs backend litert"),
        (FACE, {"precision": "int8"}, es.ArgumentError, "int8 needs the native"),
        (FACE, {"device": "cuda"}, es.DeviceError, "cuda needs backend onnxruntime"),
        (FACE, {"device": "delegate:"}, es.ArgumentError, "delegate:LIBRARY"),
        (FACE, {"device": "delegate:a.so,b"}, es.ArgumentError, "KEY=VALUE"),
        (FACE, {"device": "delegate:libabsent.so"}, es.DeviceError, "libabsent.so cannot be"),
        (FACE, {"device": "delegate:libm.so.6"}, es.DeviceError, "tflite_plugin_create"),
        (None, {"device": "delegate:a.so", "backend": "native"}, es.DeviceError, "backend litert"),
    ],
)
def test_what_cannot_run_is_refused_at_load(model, options, error, message):
    with pytest.raises(error, match=message):
        Detector(model, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "no accelerator"), (",mode=decline", "accepts none"), (",mode=fail", "cannot run toy")],
)
def test_a_delegate_that_does_no_work_is_an_error(options, message, delegate):
    with pytest.raises(es.DeviceError, match=message):
        Detector(FACE, device=f"delegate:{delegate}{options}")


def test_a_delegate_runs_the_network_also_after_pickling(delegate):
    runs = ctypes.c_int.in_dll(ctypes.CDLL(str(delegate)), "runs")
    pickle.loads(pickle.dumps(EarRecognizer(EAR, device=f"delegate:{delegate},mode=count")))
    assert runs.value == 2


@pytest.mark.skipif(
    interpreters.runtime_package() != "tflite_runtime", reason="only it exports XNNPACK's delegate"
)
def test_a_real_delegate_gives_the_same_answers(delegate, weights):
    library = importlib.import_module("tflite_runtime._pywrap_tensorflow_interpreter_wrapper")
    device = f"delegate:{delegate},mode={library.__file__}"
    with pytest.raises(es.DeviceError, match="export --size"):  # its shapes are found as it runs
        Detector("ulfg-slim-320", device=device)
    embedding = EarRecognizer(EAR, device=device).embed(IMAGE)
    np.testing.assert_allclose(embedding, ORIGINAL["embedding"], atol=1e-5)
    assert_same_rows(as_rows(Detector(FACE, device=device).detect(IMAGE)), ORIGINAL["faces"], 0.01)


def test_threads_and_changing_sizes_give_the_serial_results():
    images = [np.tile(IMAGE, (1 + n % 3, 1 + n % 4, 1)) for n in range(24)]
    serial, shared = list(map(Detector(FACE).detect, images)), Detector(FACE, threads=2)
    with ThreadPoolExecutor(8) as pool:
        results = [*pool.map(shared.detect, images), *shared.detect_batch(images)]
    for found, expected in zip(results, serial * 2, strict=True):
        assert_identical(found, expected)


def test_interpreters_are_kept_for_recent_sizes_only():
    sizes, made = interpreters._Sizes(), []
    for size in [(9, 9), *[(1, 1), (2, 2)] * 20, (9, 9), *((n, 0) for n in range(6)), (9, 9)]:
        sizes.get(size, lambda *size: made.append(size))
    assert [made.count((n, n)) for n in (1, 2, 9)] == [1, 1, 3]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_threads_survive_fork_and_onnx_is_not_imported(weights):
    code = """
import os, signal, sys, edgesight as es
detector = es.Detector("ulfg-slim-320", backend="litert", threads=3)
before = detector.detect(sys.argv[1]).xyxy.tolist()
if os.fork() == 0:
    signal.alarm(60)
    print(detector.detect(sys.argv[1]).xyxy.tolist() == before != [])
    del detector
else:
    print(os.wait()[1], "onnx" in sys.modules)
"""
    assert run_python(code, SAMPLE_PHOTO).split() == ["True", "0", "False"]


def test_the_command_line_detects_and_doctor_tries_a_model(run, weights):
    ran = run("detect", SAMPLE_PHOTO, "--json", "--backend", "litert", "-m", "ulfg-rfb-320")
    assert len(json.loads(ran.stdout)["faces"]) == 1
    assert "finds the sample face" in doctor._backend("litert", "ulfg-rfb-320").detail
