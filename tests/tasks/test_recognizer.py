"""`EarRecognizer.embed`, on a small packed model."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import edgesight as es
import numpy as np
import pytest
import toy_ears as ears
from PIL import Image
from support import ROOT

BUNDLE = ROOT / "tests/formats/bundle-v2.esb"


@pytest.fixture(scope="module")
def recognizer():
    return es.EarRecognizer(BUNDLE, precision="fp32")


def test_every_kind_of_image_gives_the_same(recognizer, tmp_path):
    (bgr,) = ears.crops(1, size=(150, 70))
    rgb, expected = bgr[..., ::-1], recognizer.embed(bgr)
    assert (expected.shape, expected.dtype) == ((24,), np.float32)
    assert np.linalg.norm(expected) == pytest.approx(1)
    cv2.imwrite(str(path := tmp_path / "ear.png"), bgr)
    others = [path, str(path), path.read_bytes(), Image.fromarray(rgb), np.asfortranarray(bgr)]
    others += [cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), bgr.astype(np.uint16) * 257]
    found = [recognizer.embed(image) for image in others]
    found += [*recognizer.embed(others), recognizer.embed(rgb, "rgb")]
    found.append(recognizer.embed(np.rot90(bgr[:, ::-1]), rotation=90, mirror=True))
    np.testing.assert_array_equal(found, [expected] * len(found))
    assert recognizer.embed(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), "i420") @ expected > 0.999


def test_lists_give_rows(recognizer):
    images = ears.crops(3)
    expected = np.array([recognizer.embed(image) for image in images])
    for batch in (images, tuple(images), iter(images), np.array(images)):
        np.testing.assert_array_equal(recognizer.embed(batch), expected)
    assert (recognizer.embed([]).shape, recognizer.embed(images[:1]).shape) == ((0, 24), (1, 24))


@pytest.mark.parametrize("size", [(8, 8), (20, 70), (95, 63)])
def test_small_crops_are_stretched_as_opencv_does(size, recognizer):
    (image,) = ears.crops(1, size=size)
    assert recognizer.embed(image) @ recognizer.embed(cv2.resize(image, ears.SIZE)) > 0.9999


@pytest.mark.parametrize("size", [(144, 96), (1001, 777), (40, 2000)])
def test_fine_detail_in_large_crops_does_not_alias(size, recognizer):
    (image,) = ears.crops(1, size=size)
    sharp = image // 2 + np.random.default_rng(0).integers(0, 128, image.shape, np.uint8)
    by_area = cv2.resize(sharp, (size[0], ears.SIZE[1]), interpolation=cv2.INTER_AREA)
    shrinks = cv2.INTER_AREA if size[0] > ears.SIZE[0] else cv2.INTER_LINEAR
    expected = recognizer.embed(cv2.resize(by_area, ears.SIZE, interpolation=shrinks))
    found, aliased = recognizer.embed([sharp, cv2.resize(sharp, ears.SIZE)])
    assert np.linalg.norm(found - expected) < 0.3 * np.linalg.norm(aliased - expected)


def test_blank_and_tiny_crops_are_refused(recognizer, tmp_path):
    covered = np.random.default_rng(0).normal(20, 3, (100, 60, 3)).astype(np.uint8)
    for image in (
        np.zeros((90, 60), np.uint8),
        np.full((400, 300, 3), (9, 90, 255), "u1"),
        covered,
    ):
        with pytest.raises(es.ImageError, match="blank"):
            recognizer.embed(image)
    (image,) = ears.crops(1)
    cv2.imwrite(str(tmp_path / "sliver.png"), image[:7])
    with pytest.raises(es.ImageError, match=r"sliver\.png: the crop is 48x7"):
        recognizer.embed([image, tmp_path / "sliver.png"])
    assert recognizer.embed(image // 12).shape == (24,)  # dark is not blank


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_threads_and_pickles_give_a_serial_runs_results(precision, isa):
    images = ears.crops(12)
    expected = es.EarRecognizer(BUNDLE, precision=precision).embed(images)
    shared = pickle.loads(pickle.dumps(es.EarRecognizer(BUNDLE, precision=precision, threads=3)))
    assert (shared.precision, shared.threads) == (precision, 3)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(shared.embed, images)), expected)
    np.testing.assert_array_equal(shared.embed(images), expected)


def test_the_profile_names_the_layers(recognizer):
    profile = recognizer.profile(ears.crops(1)[0], runs=2)
    assert {"linear", "norm", "attention"} <= {layer.name.split()[1] for layer in profile.layers}
    assert min(profile.preparation_ms, profile.network_ms) > 0
