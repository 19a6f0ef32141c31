import numpy as np
import pytest
from edgesight.core.errors import DataError
from edgesight.evaluate import wider
from edgesight.evaluate.listings import NOTHING, Scored
from edgesight.evaluate.precision import Matches
from edgesight.evaluate.wider import ATTRIBUTES, LEVELS, LabelledImage


def labelled(boxes, counted=None, name="event/a", **attributes):
    plain = {key: np.zeros(len(boxes), int) for key in ATTRIBUTES}
    counted = np.ones((3, len(boxes))) if counted is None else counted
    return LabelledImage(name, np.array(boxes, float), np.array(counted, bool), plain | attributes)


def test_average_precision_by_hand():
    boxes = np.array([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]])
    image = labelled(boxes, [[1, 0, 0], [1, 1, 0], [1, 1, 1]])
    # The second face, nothing, the first face twice. The third face is missed.
    found = Scored(np.array([boxes[1], [70, 0, 79, 9], boxes[0], boxes[0]]), np.array([9, 8, 7, 6]))
    assert Matches([image], [found]).average_precision() == pytest.approx(
        {"easy": 1 / 2, "medium": (1 + 2 / 3) / 2, "hard": (1 + 2 / 3) / 3}
    )


def test_overlap_counts_both_edge_pixels():
    matches = Matches([labelled([[0, 0, 3, 3]])], [Scored(np.array([[0, 0, 1, 3]]), np.ones(1))])
    assert matches.average_precision()["hard"] == 1
    assert matches.strict_average_precision()["hard"] == pytest.approx(0.1)


def test_finding_nothing_scores_nothing():
    matches = Matches([labelled([[0, 0, 3, 3]])], [NOTHING])
    assert matches.average_precision() == dict.fromkeys(LEVELS, 0)
    assert matches.precision_at(0.5) is None


def overlap(a, b):
    sides = [max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]) + 1, 0) for i in (0, 1)]
    areas = [(x[2] - x[0] + 1) * (x[3] - x[1] + 1) for x in (a, b)]
    return sides[0] * sides[1] / (sum(areas) - sides[0] * sides[1])


def plain_average_precision(images, found, level, least):
    """Matches afresh at every threshold, one detection at a time."""
    points = []
    for threshold in sorted({score for x in found for score in x.scores}, reverse=True):
        hits, judged = set(), 0
        for n, (image, (boxes, scores)) in enumerate(zip(images, found, strict=True)):
            for box in boxes[scores >= threshold].tolist():
                overlaps = [overlap(box, face) for face in image.boxes.tolist()]
                face = overlaps.index(max(overlaps))
                if overlaps[face] >= least and image.counted[level, face]:
                    hits.add((n, face))
                judged += overlaps[face] < least or image.counted[level, face]
        points.append((len(hits), len(hits) / max(judged, 1)))
    faces = sum(image.counted[level].sum() for image in images)
    best = [max((p for h, p in points if h >= k), default=0) for k in range(1, faces + 1)]
    return sum(best) / faces


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_a_plain_loop_whatever_the_order_and_with_ties(seed):
    random = np.random.default_rng(seed)
    images, found = [], []
    for faces in random.integers(1, 7, 6):
        corners = random.integers(0, 60, (faces, 2))
        boxes = np.hstack([corners, corners + random.integers(15, 40, (faces, 2))])
        images.append(labelled(boxes, random.random((3, faces)) < 0.7))
        guesses = boxes[random.integers(0, faces, 10)] + random.normal(0, 3, (10, 4))
        found.append(Scored(guesses, random.integers(0, 8, 10) - 3.0))
    matches = Matches(images, found)
    for n, level in enumerate(LEVELS):
        plain = [plain_average_precision(images, found, n, x / 100) for x in range(50, 100, 5)]
        assert matches.average_precision()[level] == pytest.approx(plain[0])
        assert matches.strict_average_precision()[level] == pytest.approx(np.mean(plain))


def test_recall_by_attribute():
    boxes = np.array([[0, 0, 15, 15], [20, 0, 36, 16], [40, 0, 56, 16], [60, 0, 65, 5]])
    image = labelled(boxes, [[0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0]], blur=np.array([2, 0, 2, 2]))
    found = Scored(np.array([*boxes[[0, 1, 3]], [90, 0, 99, 9]]), np.array([0.2, 0.9, 0.9, 0.8]))
    matches = Matches([image], [found])
    recall = matches.recall_by_attribute(0.5)
    assert recall["blur"] == {
        "clear": {"faces": 1, "recall": 1, "operating_recall": 1},
        "heavy": {"faces": 2, "recall": 0.5, "operating_recall": 0},
    }
    assert {name: x["faces"] for name, x in recall["height"].items()} == {"0-15": 1, "16-31": 2}
    assert matches.precision_at(0.5) == 0.5


def test_reads_the_whole_ground_truth(data):
    labels = wider.read_labels(data / "wider")
    assert len(labels) == 3226
    assert sum(image.counted.sum(1) for image in labels).tolist() == [7211, 13319, 31958]
    assert sum((image.attributes["occlusion"] == 2).sum() for image in labels) == 8711


def test_missing_or_damaged_ground_truth_is_named(tmp_path):
    with pytest.raises(DataError, match=r"has no wider_easy_val\.mat"):
        wider.read_labels(tmp_path)
    (tmp_path / "wider_easy_val.mat").write_text("<html>")
    with pytest.raises(DataError, match="not WIDER FACE's ground truth"):
        wider.read_labels(tmp_path)


def test_archives_may_be_unpacked_into_folders_of_their_own(data, tmp_path):
    for name, part in (("eval_tools/eval_tools", "ground_truth"), ("WIDER_val", "WIDER_val")):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / part).symlink_to(data / "wider" / part)
    (tmp_path / "__MACOSX/WIDER_val/images").mkdir(parents=True)
    assert len(wider.present_images(tmp_path, wider.read_labels(tmp_path))) == 269


def read_result(folder, content):
    (folder / "a.txt").write_bytes(content.encode())
    return wider.read_results(folder, [labelled([[0, 0, 1, 1]])])[0]


def test_result_files_have_the_official_form(tmp_path):
    found = Scored(np.float32([[1, 2, 4.5, 8]]), np.float32([0.75]))
    wider.write_results(tmp_path, [labelled([[0, 0, 1, 1]])], [found])
    assert (tmp_path / "event/a.txt").read_text() == "a\n1\n1 2 3.5 6 0.75\n"


@pytest.mark.parametrize(
    "content",
    [
        "a\n1\n1 2 3 4 .5",
        "\ufeffevent/a.jpg\r\n1\r\n1\t2\t3\t4\t5e-1 \r\n\r\n",
        "a\n\n 1\n1 2 3 4 .5",
    ],
)
def test_reads_result_files_as_people_write_them(content, tmp_path):
    found = read_result(tmp_path, content)
    assert (found.regions.tolist(), found.scores.tolist()) == ([[1, 2, 4, 6]], [0.5])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "one image's results"),
        ("1 2 3 4 .5\n1 2 3 4 .5\n", "line 1: expected an image's name"),
        ("a\n2\n1 2 3 4 .5\n", "cut short"),
        ("a\n1\n1 2 3 4 .5\n1 2 3 4 .5\n", "line 4"),
        ("a\n2\n1 2 3 4 .5\n1 2 3 4\n", "line 4: expected 5 numbers"),
        ("a\n1\n1 2 3 4 0,5\n", "line 3"),
        ("a\n1\n1 2 3 4 nan\n", "line 3"),
    ],
)
def test_a_malformed_result_file_is_named(content, message, tmp_path):
    with pytest.raises(DataError, match=rf"a\.txt.*{message}"):
        read_result(tmp_path, content)


def test_two_detectors_results_are_not_mixed(tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/a.txt").write_text("a\n0\n")
    with pytest.raises(DataError, match="for one image"):
        read_result(tmp_path, "a\n0\n")
