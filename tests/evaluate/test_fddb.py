from itertools import permutations

import cv2
import numpy as np
import pytest
from edgesight.core.errors import DataError
from edgesight.evaluate import fddb
from edgesight.evaluate.listings import NOTHING, Scored
from edgesight.evaluate.roc import region_overlaps, roc

SIZE = (300, 200)


def mask(region):
    """As the official tool draws it."""
    canvas = np.zeros(SIZE[::-1], np.uint8)
    if len(region) == 4:
        left, top, right, bottom = map(round, region)
        return cv2.rectangle(canvas, (left, top), (right, bottom), 1, -1)
    major, minor, angle, x, y = region
    axes = (int(major), int(minor))
    return cv2.ellipse(canvas, (round(x), round(y)), axes, np.degrees(angle), 0, 360, 1, -1)


def ellipses(random, count):
    return random.uniform((35, 20, -1.6, 0, 0), (80, 35, 1.6, *SIZE), (count, 5))


def boxes_near(random, faces):
    centres = faces[:, 3:] + random.normal(0, 8, (len(faces), 2))
    radii = faces[:, 1::-1] * random.uniform(0.7, 1.2, (len(faces), 2))
    return np.hstack([centres - radii, centres + radii])


@pytest.mark.parametrize("shape", ["boxes", "ellipses"])
def test_overlaps_are_those_of_drawn_masks(shape):
    random = np.random.default_rng(0)
    faces = ellipses(random, 20)
    regions = boxes_near(random, faces) if shape == "boxes" else np.add(faces, (4, 2, 0.3, 5, -5))
    drawn = [[(a & b).sum() / (a | b).sum() for b in map(mask, faces)] for a in map(mask, regions)]
    found = region_overlaps(regions, faces, SIZE)
    np.testing.assert_allclose(found, drawn, atol=0.02)
    assert abs(np.mean(np.diag(found - drawn))) < 0.004


@pytest.mark.parametrize("seed", range(4))
def test_each_threshold_has_the_best_of_all_matchings(seed):
    random = np.random.default_rng(seed)
    images = []
    for _ in range(3):
        faces = random.uniform((35, 20, 1.3, 100, 80), (50, 35, 1.6, 140, 110), (3, 5))
        guesses = boxes_near(random, faces[random.integers(0, 3, 6)])
        images.append((faces, Scored(guesses, random.integers(0, 9, 6)), SIZE))
    expected = [(0, 0, 0)]
    for threshold in sorted({s for _, found, _ in images for s in found.scores}, reverse=True):
        reported, paired = 0, []
        for faces, (boxes, scores), _ in images:
            overlaps = region_overlaps(boxes[scores >= threshold], faces, SIZE)
            reported += len(overlaps)
            padded = np.vstack([overlaps, np.zeros((3, 3))])
            choices = permutations(range(len(padded)), 3)
            paired += max((padded[rows, [0, 1, 2]].tolist() for rows in choices), key=sum)
        hits = sum(x > 0.5 for x in paired)
        expected.append((reported - hits, hits / 9, sum(paired) / 9))
    np.testing.assert_allclose(np.transpose(roc(images)), expected)


def test_the_rate_is_read_at_the_last_threshold_within_the_allowance():
    face = np.array([[30, 20, np.pi / 2, 100, 100]])
    on, off = [80, 70, 120, 130], [200, 0, 220, 20]
    curve = roc(
        [
            (face, Scored(np.array([on, off]), np.array([9, 8])), SIZE),
            (face, Scored(np.array([on, off]), np.array([7, 6])), SIZE),
            (face, NOTHING, SIZE),
        ]
    )
    assert [curve.rates_at(n)["discrete"] for n in (0, 1, 1000)] == [1 / 3, 2 / 3, 2 / 3]
    assert curve.rates_at(1)["continuous"] == pytest.approx(2 / 3 * np.pi / 4, abs=0.01)


def test_detections_past_the_end_of_the_curve_change_nothing(monkeypatch):
    random = np.random.default_rng(0)
    faces = ellipses(random, 5)
    found = Scored(boxes_near(random, faces[random.integers(0, 5, 40)]), random.integers(0, 30, 40))
    whole = roc([(faces, found, SIZE)])
    monkeypatch.setattr("edgesight.evaluate.roc.MOST_FALSE_POSITIVES", 6)
    short = roc([(faces, found, SIZE)])
    assert len(short.discrete) < len(whole.discrete)
    assert all(short.rates_at(n) == whole.rates_at(n) for n in range(7))


def test_reads_a_fold_with_or_without_original_pics(data, tmp_path):
    for part in ("FDDB-folds", "originalPics/2002", "originalPics/2003"):
        (tmp_path / part.split("/")[-1]).symlink_to(data / "fddb" / part)
    for folder in (data / "fddb", tmp_path):
        present = fddb.present_images(folder, fddb.read_labels(folder))
        assert (len(present), sum(len(image.ellipses) for _, image in present)) == (290, 515)


def test_result_files_may_hold_boxes_or_ellipses_but_no_image_twice(tmp_path):
    images = [fddb.EllipseImage(name, "01", np.zeros((0, 5))) for name in "abc"]
    (tmp_path / "fold-01-out.txt").write_text("b\n1\n5 4 3 2 1 .5\na\n1\n1 2 3 4 .5\n")
    a, b, c = fddb.read_results(tmp_path, images)
    assert (a.regions.tolist(), b.regions.tolist(), c) == ([[1, 2, 4, 6]], [[5, 4, 3, 2, 1]], None)
    (tmp_path / "fold-02-out.txt").write_text("a\n0\n")
    with pytest.raises(DataError, match="a is listed a second time"):
        fddb.read_results(tmp_path, images)
