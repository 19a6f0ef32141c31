"""nano: it needs no download, and keeps the promises of its card."""

import os
import pickle
import shutil

import cv2
import edgesight as es
import numpy as np
import pytest
import toy_models as toys
from edgesight.compiler.build import Compilation
from edgesight.compiler.quantize.ranges import stated_ranges
from edgesight.media.images import SAMPLE_PHOTO
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.graphs import open_source
from support import PHOTO_FACE, ROOT, assert_identical, assert_one_face, run_python

BUNDLE = ROOT / "models/nano.esb"


@pytest.mark.parametrize("model", ["", "'nano'"])
def test_it_needs_numpy_alone_and_no_home(model):
    code = f"""
import sys, numpy
sys.modules.update(dict.fromkeys(["onnx", "pooch", "platformdirs", "PIL", "tomllib", "tomli"]))
import edgesight
detector = edgesight.Detector({model})
print(detector.name, len(detector.detect(numpy.zeros((48, 64, 3), numpy.uint8))))
"""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("EDGESIGHT")}
    assert run_python(code, env=environment | {"HOME": "/nonexistent"}).split() == ["nano", "0"]


def test_the_bundle_is_small_and_is_what_the_manifest_compiles_to(photo):
    manifest = find_manifest("nano")
    compiled = Compilation(open_source(manifest)).bundle(stated_ranges(manifest), ["int8"])
    assert_identical(es.Detector(compiled).detect(photo), es.Detector(BUNDLE).detect(photo))
    assert BUNDLE.stat().st_size < 300_000


@pytest.mark.parametrize(
    "options", [{}, {"precision": "fp32"}, {"precision": "int8"}, {"backend": "onnxruntime"}]
)
def test_every_form_finds_the_face_and_pickles_without_a_path(options, photo):
    pickled = pickle.dumps(es.Detector(**options))
    assert os.fsencode(ROOT) not in pickled
    detector = pickle.loads(pickled)
    assert_one_face(detector.detect(photo), PHOTO_FACE)
    assert not any(len(detector.detect(np.full_like(photo, level))) for level in (0, 128, 255))


def test_auto_takes_the_faster_form(isa):
    assert es.Detector().precision == ("fp32" if isa == "portable" else "int8")


def test_a_users_own_nano_keeps_its_name_but_is_not_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path / "home"))
    (tmp_path / "mine").mkdir()
    toys.save(tmp_path / "mine", toys.ssd(), name="nano")
    shutil.copytree(tmp_path / "mine", tmp_path / "home/models/nano")
    assert es.Detector("nano").precision == "fp32"
    assert len(es.Detector(precision="fp32").detect(SAMPLE_PHOTO)) == 1


def face_counts(path):
    detector, video, counts = es.Detector(precision="int8"), cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        counts.append(len(detector.detect(frame)))
    assert len(counts) > 50
    return np.array(counts)


def test_bottles_are_not_faces(data):
    assert np.mean(face_counts(data / "videos/bottle-detection.mp4") > 0) < 0.01


def test_a_person_signing_has_one_face(data):
    assert np.mean(face_counts(data / "videos/book.mkv") == 1) >= 0.98
