"""From an ear model's files to `EarRecognizer`: the compiler, bundles and the zoo."""

import hashlib
import json
import re
import shutil

import cv2
import edgesight as es
import numpy as np
import pytest
import toy_ears as ears
import toy_models as toys
from edgesight.compiler.build import compile_bundle
from edgesight.zoo import catalog, weights
from edgesight.zoo.graphs import open_source
from edgesight.zoo.inspection import task_of
from support import ROOT, run_python

BACKENDS = ("native", "onnxruntime")  # those that run ONNX files
PINNED = ROOT / "tests/formats/bundle-v2.esb"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("make", [ears.hybrid, ears.convolutional])
def test_embeddings_match_the_file_run_plainly(make, backend, isa, tmp_path):
    images, path = ears.crops(3), ears.save(tmp_path, make())
    recognizer = es.EarRecognizer(path, backend=backend)
    expected = ears.plain_embeddings(make(), images)
    np.testing.assert_allclose(recognizer.embed(images), expected, atol=1e-5)
    digest = hashlib.sha256(path.with_suffix(".onnx").read_bytes()).hexdigest()
    assert (recognizer.weights_id, recognizer.false_match_curve) == (digest, ears.CURVE)


@pytest.mark.parametrize("make", [ears.hybrid, ears.convolutional])
def test_pack_calibrates_int8(make, run, tmp_path):
    path, folder, bundle = ears.save(tmp_path, make()), tmp_path / "crops", tmp_path / "toy.esb"
    folder.mkdir()
    for index, image in enumerate([*ears.crops(40, seed=1), np.zeros((9, 9), np.uint8)]):
        cv2.imwrite(str(folder / f"{index}.png"), image)
    run("pack", path, "--calibrate", folder, "-o", bundle)
    packed, images = es.EarRecognizer(bundle), ears.crops(20)
    assert (packed.precision, packed.weights_id) == ("int8", es.EarRecognizer(path).weights_id)
    found, expected = packed.embed(images), ears.plain_embeddings(make(), images)
    # Against the differences between images, which a cosine near 1 could hide.
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected - expected.mean(0))


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("int8", 0.01)])
def test_format_version_2_still_opens(precision, tolerance, isa):
    """The stored files never change: every later release must read them alike."""
    stored = np.load(PINNED.with_suffix(".npz"))
    recognizer = es.EarRecognizer(PINNED.read_bytes(), precision=precision)
    np.testing.assert_allclose(recognizer.embed(stored["image"]), stored[precision], atol=tolerance)
    assert (recognizer.weights_id, recognizer.false_match_curve) == (stored["id"], ears.CURVE)


@pytest.mark.parametrize("source", ["sys.argv[1]", "open(sys.argv[1], 'rb').read()"])
def test_a_packed_model_runs_with_numpy_alone(source):
    code = f"""
import sys, numpy
before = set(sys.modules)
import edgesight
print(edgesight.EarRecognizer({source}).embed([numpy.tri(50, dtype="u1") * 200]).tolist())
print(*{{name.split(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names)
"""
    rows, imported = run_python(code, PINNED).splitlines()
    assert set(imported.split()) - {"numpy"} == {"edgesight"}
    assert (
        json.loads(rows) == es.EarRecognizer(PINNED).embed([np.tri(50, dtype="u1") * 200]).tolist()
    )


def test_each_class_refuses_the_others_models(tmp_path):
    ear, face = ears.save(tmp_path, ears.hybrid()), toys.save(tmp_path, toys.ssd())
    face_bundle = compile_bundle(open_source(catalog.find_manifest(face)))
    assert [task_of(x).name for x in (ear, PINNED, face_bundle)] == [*["EMBEDDING"] * 2, "BOXES"]
    for model, backend in [(ear, "native"), (ear, "onnxruntime"), (PINNED, "native")]:
        with pytest.raises(es.ModelError, match=r"is an ear model.*EarRecognizer"):
            es.Detector(model, backend=backend)
    for model, backend in [("yunet-n", "native"), (face, "onnxruntime"), (face_bundle, "native")]:
        with pytest.raises(es.ModelError, match=r"is a face detector.*Detector"):
            es.EarRecognizer(model, backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"embedding"', '"other"', "no output 'other'; it has: embedding"),
        ('"embedding"', '"t0"', r"shape \(1, 18, 8, 12\)"),
        ("[0.01, 0.4]", "[0.5, 0.4]", "false_match_curve"),
        ("[0.01, 0.4]", "[0.01, 0.1]", "false_match_curve"),
        ("std = 127.5", "size = [64, 64]", r"the input is \[48, 32\]"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(old, new, message, backend, tmp_path):
    path = ears.save(tmp_path, ears.hybrid())
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(es.ModelError, match=message):
        es.EarRecognizer(path, backend=backend)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (lambda g, x: g.op("Tanh", x), "Tanh"),
        (lambda g, x: g.gelu(x), "Gelu.*after a linear layer"),
        (lambda g, x: g.op("Slice", x, [0], [4], [1]), "part of a map"),
        (lambda g, x: g.norm(g.op("Slice", x, [99], [-99], [3], [-1])), "along the channels"),
        (lambda g, x: g.op("Mul", x, np.arange(12.0)[:, None]), "varies across the map"),
        (lambda g, x: g.op("ReduceMean", x, axes=[1]), "all the pixels"),
        (lambda g, x: g.filtered(g.op("Reshape", x, [1, 12, 8, 18]), 4, 3), "reshaped"),
    ],
)
def test_what_the_engine_lacks_is_named_and_left_to_onnxruntime(layer, message, tmp_path):
    g = ears.EarGraph()
    path = ears.save(tmp_path, g.finished(layer(g, g.stem())))
    with pytest.raises(es.ModelError, match=message):
        es.EarRecognizer(path)
    assert es.EarRecognizer(path, backend="onnxruntime").embed(ears.crops(1)).shape == (1, 24)


@pytest.mark.parametrize("suffix", [".onnx", ".toml"])
def test_an_installed_copy_says_how_to_get_the_weights(suffix, run, tmp_path, monkeypatch):
    zoo = tmp_path / "zoo"
    zoo.mkdir()
    path = ears.save(tmp_path, ears.hybrid(), "edgeear-earvn")
    digest = hashlib.sha256(path.with_suffix(".onnx").read_bytes()).hexdigest()
    path.write_text(path.read_text().replace("[weights]", f'[weights]\nsha256 = "{digest}"'))
    shutil.copy(path, zoo)
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path / "home"))
    for module in (catalog, weights):
        monkeypatch.setattr(module, "zoo_folder", lambda: zoo)
    with pytest.raises(es.ModelError, match=r"edgesight models add.*edgesight train ear"):
        es.EarRecognizer()
    assert "skipping edgeear-earvn" in run("models", "get", "--all").output

    run("models", "add", path.with_suffix(suffix))
    shutil.rmtree(tmp_path / "home/cache", ignore_errors=True)
    assert es.EarRecognizer().weights_id == digest
    (listed,) = json.loads(run("models", "list", "--json").stdout)
    assert (listed["kind"], listed["weights"]) == ("ear", "here")


def test_a_users_model_is_added_by_name(run, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path / "home"))
    run("models", "add", ears.save(tmp_path, ears.hybrid()))
    assert re.search(r"toy-ear +ear +here", run("models").stdout)
    assert es.EarRecognizer("toy-ear").embedding_length == 24


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_model_loads_without_a_false_match_curve(backend, tmp_path):
    path = ears.save(tmp_path, ears.hybrid())
    path.write_text(path.read_text().replace("false_match_curve", "# false_match_curve"))
    assert es.EarRecognizer(path, backend=backend).false_match_curve == ()
