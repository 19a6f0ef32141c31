import numpy as np
import pytest
from edgesight.errors import DataError
from edgesight.evaluate.wider import LabelledImage, average_precision, read_labels


def test_average_precision_by_hand():
    boxes = np.array([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]], float)
    counted = np.array([[1, 0, 0], [1, 1, 0], [1, 1, 1]], bool)
    # The second face, nothing, the first face twice. The third face is missed.
    found = np.array([boxes[1], [70, 0, 79, 9], boxes[0], boxes[0]])
    result = average_precision(
        [(LabelledImage("a", boxes, counted), found, np.array([9, 8, 7, 6]))]
    )
    assert result == pytest.approx(
        {"easy": 1 / 2, "medium": (1 + 2 / 3) / 2, "hard": (1 + 2 / 3) / 3}
    )


def test_overlap_counts_both_edge_pixels():
    image = LabelledImage("a", np.array([[0.0, 0, 3, 3]]), np.ones((3, 1), bool))
    assert average_precision([(image, np.array([[0, 0, 1, 3]]), np.ones(1))])["hard"] == 1


def test_reads_the_whole_ground_truth(data):
    labels = read_labels(data / "wider")
    assert len(labels) == 3226
    assert sum(image.counted.sum(1) for image in labels).tolist() == [7211, 13319, 31958]


def test_missing_or_damaged_ground_truth_is_named(tmp_path):
    with pytest.raises(DataError, match=r"has no wider_easy_val\.mat"):
        read_labels(tmp_path)
    (tmp_path / "wider_easy_val.mat").write_text("<html>")
    with pytest.raises(DataError, match="not WIDER FACE's ground truth"):
        read_labels(tmp_path)
