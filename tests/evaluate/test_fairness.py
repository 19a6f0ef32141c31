import numpy as np
import pytest
from edgesight.core.errors import DataError
from edgesight.evaluate.fairness import read_groups, recall_by_group
from edgesight.evaluate.wider import LabelledImage
from scipy.stats import binomtest


def image(name, *heights):
    boxes = np.array([[0, 0, height, height] for height in heights], float)
    return LabelledImage(f"event/{name}", boxes, np.ones((3, len(boxes)), bool))


IMAGES = [image("a", 40, 31, 32), image("b", 50)]
TABLE = ",file,skin,face\n0,images/event/a.jpg,I,0\n1,a.jpg,I,1\n2,a.jpg,VI,2\n3,b.jpg,I,0\n"


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n\r\n").replace("/", "\\").replace(",", ", "),
        TABLE + "3,b.jpg,I,0\n4,absent.jpg,II,7\n5,b.jpg,,0\n",
    ],
)
def test_large_faces_count_once_in_their_groups(text, tmp_path):
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8")
    groups = read_groups(tmp_path / "groups.csv", IMAGES)
    figures = recall_by_group(groups, IMAGES, np.array([True, True, False, False]))
    counts = {name: (x["faces"], x["recall"]) for name, x in figures["skin"].items()}
    assert (list(figures), counts) == (["skin"], {"I": (2, 0.5), "VI": (1, 0)})


@pytest.mark.parametrize("together", [1, 10])
def test_the_interval_is_wilsons_for_the_number_of_independent_faces(together):
    images = [image(str(n), *[40] * together) for n in range(50)]
    found = np.repeat(np.arange(50) < 41, together)
    figures = recall_by_group({"all": {"yes": set(range(len(found)))}}, images, found)
    expected = binomtest(41, 50).proportion_ci(method="wilson")
    assert figures["all"]["yes"]["interval"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace(",", ";"), "between commas"),
        (TABLE.replace("I,0", "I,3"), "a has no face '3'"),
        (TABLE.replace("VI,2", "VI"), "too few cells"),
        (TABLE.replace(".jpg", "x.jpg"), "no face in these images"),
    ],
)
def test_a_bad_table_is_refused(text, message, tmp_path):
    (tmp_path / "groups.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        read_groups(tmp_path / "groups.csv", IMAGES)
