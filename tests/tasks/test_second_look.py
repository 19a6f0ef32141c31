"""The second look, against the same steps taken with OpenCV and a detector that has none."""

import shutil

import cv2
import edgesight as es
import numpy as np
import pytest
from edgesight.core.geometry import box_overlaps
from support import PHOTO_FACE, ROOT, as_rows, assert_identical, assert_one_face, assert_same_rows


@pytest.fixture(scope="module")
def twice():
    return es.Detector(precision="fp32", score_threshold=0.05)


@pytest.fixture(scope="module")
def once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("once")
    shutil.copy(ROOT / "models/nano.onnx", folder)
    lines = (ROOT / "models/nano.toml").read_text().splitlines(keepends=True)
    kept = (line for line in lines if not line.startswith(("second_look", "ranges")))
    (folder / "once.toml").write_text("".join(kept))
    return es.Detector(folder / "once.toml", score_threshold=0.05)


@pytest.fixture(scope="module")
def murky(photo):
    """Sixteen faces, ever more blurred."""
    small = cv2.resize(photo, (160, 120), interpolation=cv2.INTER_AREA)
    tiles = [cv2.GaussianBlur(small, (0, 0), sigma) for sigma in np.linspace(0.1, 7, 16)]
    return np.vstack([np.hstack(tiles[start : start + 4]) for start in range(0, 16, 4)])


def test_a_doubtful_face_is_blended_with_its_mirrored_crop(once, twice, murky):
    first, second = once.detect(murky), twice.detect(murky)
    changed = second[~np.isin(second.confidence, first.confidence)]
    assert 1 <= len(changed) <= len(twice.second_looks(640, 480)) == 4
    before = first[box_overlaps(changed.xyxy, first.xyxy).argmax(axis=1)]
    for box, score, found in zip(before.xyxy, before.confidence, changed.confidence, strict=True):
        zoom, centre = 40 / np.sqrt(np.prod(box[2:] - box[:2])), (box[:2] + box[2:]) / 2
        matrix = np.column_stack([zoom * np.eye(2), 48 - zoom * centre + (zoom - 1) / 2])
        crop = cv2.warpAffine(murky, matrix, (96, 96))
        seen = once.replace(size="published").detect(crop, mirror=True)
        middle = box_overlaps(seen.xyxy, np.array([[28, 28, 68, 68]]))[:, 0] > 0.35
        expected = 0.65 * score + 0.35 * seen.confidence[middle].max(initial=0)
        assert found == pytest.approx(expected, abs=0.04)


def test_the_threshold_only_filters(twice, murky):
    faces = twice.detect(murky)
    for threshold in (0.3, 0.5):
        strict = twice.replace(score_threshold=threshold).detect(murky)
        assert_identical(strict, faces[faces.confidence >= threshold])


@pytest.mark.parametrize("sizing", [{"size": "published"}, {"max_pixels": 300_000}])
def test_a_fixed_amount_of_work_takes_none(sizing, once, twice, murky):
    assert twice.replace(**sizing).second_looks(640, 480) == []
    assert_identical(twice.replace(**sizing).detect(murky), once.replace(**sizing).detect(murky))


def test_other_back_ends_take_it_too(twice, murky):
    other = es.Detector(backend="onnxruntime").detect(murky)
    assert_same_rows(
        as_rows(other), as_rows(twice.replace(score_threshold=None).detect(murky)), 0.1
    )


@pytest.mark.parametrize("corner", [(0, 0), (1900, 1400), (3872, 2904)])
@pytest.mark.parametrize("as_jpeg", [False, True])
def test_a_face_that_shrinking_hides_is_found(corner, as_jpeg, once, twice, photo):
    frame, (left, top) = np.full((3000, 4000, 3), 110, np.uint8), corner
    small = cv2.resize(photo, (128, 96), interpolation=cv2.INTER_AREA)
    frame[top : top + 96, left : left + 128] = small
    image = cv2.imencode(".jpg", frame)[1].tobytes() if as_jpeg else frame
    faces = twice.replace(score_threshold=None).detect(image)
    assert_one_face(faces, PHOTO_FACE / 5 + corner * 2, 0.6)
    assert faces.confidence[0] > once.detect(image).confidence.max(initial=0) + 0.05
