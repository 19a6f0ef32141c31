"""nano gives the figures that its card states."""

import re

import edgesight as es
import pytest
from doc_pages import table_rows

CARD = "models/nano.md"


@pytest.mark.parametrize(
    "row", [row for row in table_rows(CARD, "Accuracy and speed") if row["Images"] == "269"]
)
def test_average_precision_and_cost(row, data, report):
    ran = report("eval", "wider", data / "wider", *row["Options"].split())
    stated = {level: float(row[level.title()]) for level in ran["ap"]}
    assert ran["ap"] == pytest.approx(stated, abs=0.003)
    most = float(row["Most MFLOPs an image"].replace(",", ""))
    assert ran["flops"]["largest"] / 1e6 == pytest.approx(most, rel=0.001)


def test_difficult_photos(data):
    from benchmarks.accuracy.hard_photos import fddb_portraits, measure

    stated = {
        re.sub("^.", lambda first: first[0].lower(), row["Of 100 photos"]): float(row["nano"])
        for row in table_rows(CARD, "Difficult photos")
    }
    found = measure(es.Detector(precision="int8"), fddb_portraits(data / "fddb"))
    assert found == pytest.approx(stated, abs=2)
