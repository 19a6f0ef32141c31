"""The nine published detectors, against their own files run plainly."""

import cv2
import edgesight as es
import numpy as np
import pytest
import reference
from edgesight.zoo.catalog import find_manifest
from support import PHOTO_FACE, ZOO, as_rows, assert_identical, assert_one_face, assert_same_rows

# For what is up to the engine, and not to the weights: three networks with little in common.
UNLIKE = ["nano", "ulfg-rfb-320", "faceboxes"]


@pytest.mark.parametrize("backend", ["native", "onnxruntime"])
@pytest.mark.parametrize("name", ZOO)
def test_every_anchor_matches_the_original_file(name, backend, load, weights, crowd):
    # ULFG gets its own size, which keeps the resizers' rounding out of the comparison.
    size = tuple(find_manifest(name).input.size or (501, 357))
    image = cv2.resize(crowd, size)
    boxes, scores, points, classes = reference.candidates(name, weights, image)
    threshold = reference.gap_near(scores, 0.3)
    detector = load(name, backend=backend, precision="fp32")
    faces = detector.replace(size="published", score_threshold=threshold, nms_threshold=1).detect(
        image
    )
    assert_same_rows(
        as_rows(faces), reference.rows_above(threshold, size, boxes, scores, points), 0.02
    )
    expected = np.broadcast_to(classes, scores.shape)[scores >= threshold]
    assert sorted(faces.class_id) == sorted(expected)


def test_the_masked_model_tells_its_classes_apart(load, photo):
    detector = load("ulfg-masked-640")
    masked = cv2.ellipse(photo.copy(), (268, 245), (72, 52), 0, 0, 360, (235, 215, 170), -1)
    labels = [detector.classes[detector.detect(x).class_id[0]] for x in (photo, masked)]
    assert labels == ["face", "masked face"]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("name", ZOO)
def test_finds_the_face_and_nothing_in_blank_frames(name, precision, load, photo):
    detector = load(name, precision=precision)
    assert_one_face(detector.detect(photo), PHOTO_FACE)
    for level in (0, 255):
        assert len(detector.detect(np.full_like(photo, level))) == 0


@pytest.mark.parametrize("name", UNLIKE)
def test_int8_is_the_same_on_every_instruction_set(name, load, photo, isa):
    load(name)  # which skips the test if the weights are absent
    found = es.Detector(name, precision="int8", score_threshold=0.05).detect(photo[:333, :555])
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("EDGESIGHT_ISA")
        expected = es.Detector(name, precision="int8", score_threshold=0.05).detect(
            photo[:333, :555]
        )
    np.testing.assert_array_equal(found.confidence, expected.confidence)
    assert_same_rows(as_rows(found), as_rows(expected), 1e-3)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("name", UNLIKE)
def test_results_do_not_depend_on_the_number_of_threads(name, precision, load, photo):
    alone = load(name, precision=precision).replace(score_threshold=0.1).detect(photo)
    for threads in (2, 5):
        detector = es.Detector(name, precision=precision, threads=threads, score_threshold=0.1)
        assert_identical(detector.detect(photo), alone)


def test_auto_precision_is_never_the_slower_one(weights, isa):
    detector = es.Detector("yunet-s")
    assert (detector.isa, detector.precision) == (isa, "fp32" if isa == "portable" else "int8")


def test_manifests_pin_the_published_hashes(weights):
    listed = dict(line.split()[::-1] for line in (weights / "SHA256SUMS").read_text().splitlines())
    for name in ZOO:
        stated = find_manifest(name).weights
        assert stated.sha256 == listed[stated.file]
        assert stated.url.startswith("https://") and stated.url.endswith(stated.file)
