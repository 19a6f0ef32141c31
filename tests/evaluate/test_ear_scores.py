"""The ear protocol, against its definition written out pair by pair."""

import tracemalloc

import numpy as np
import pytest
from edgesight.core.errors import DataError
from edgesight.evaluate.ears import false_match_curve, find_people, pairs, uerc_scores
from edgesight.evaluate.ears.groups import read_groups
from toy_embeddings import population


def plain_figures(rows, people, probes, chosen):
    cosines = probes @ rows.T
    np.fill_diagonal(cosines, -2)
    rates, rocs, areas = np.linspace(0, 1, 20_001), [], []
    for person in chosen:
        best = cosines[:, people == person].max(1)
        own, others = best[people == person], np.sort(best[people != person])[::-1]
        allowed = (rates * len(others) + 1e-9).astype(int)
        rocs.append((own > np.append(others, -3)[allowed, None]).mean(1))
        areas.append((own[:, None] > others).mean())
    misses = 1 - np.mean(rocs, 0)
    right = people[cosines.argmax(1)] == people
    return {
        "eer": rates[np.argmax(misses <= rates)],
        "auc": np.mean(areas),
        "rank1": right[np.isin(people, chosen)].mean(),
        "fnmr_at_1pct_fmr": misses[200],
    }


@pytest.mark.parametrize("block_rows", [7, 512])
@pytest.mark.parametrize("altered", [False, True])
def test_figures_follow_the_protocol(block_rows, altered, monkeypatch):
    monkeypatch.setattr(pairs, "_BLOCK_ROWS", block_rows)
    rows, people = population([30, 2, 3, 1, 14, 7, 8, 21, 2, 40])
    probes = rows + altered * np.random.default_rng(1).normal(0, 0.1, rows.shape)
    probes /= np.linalg.norm(probes, axis=1, keepdims=True)
    groups = {person: "ab"[person > 4] for person in range(9)}
    found = uerc_scores(3 * rows, people, probes if altered else None, groups)

    parts = (found, [0, 1, 2, 4, 5, 6, 7, 8, 9]), (found.groups["a"], [0, 1, 2, 4])
    for figures, chosen in (*parts, (found.groups["b"], [5, 6, 7, 8])):
        assert (figures.people, figures.images) == (len(chosen), np.isin(people, chosen).sum())
        for name, value in plain_figures(rows, people, probes, chosen).items():
            assert getattr(figures, name) == pytest.approx(value, abs=2e-4), name
    a, b = (x.eer for x in found.groups.values())
    assert found.gini == pytest.approx(abs(a - b) / (2 * (a + b)))

    cosines, same = probes @ rows.T, people[:, None] == people
    own, others = cosines[same & ~np.eye(len(rows), dtype=bool)], cosines[~same]
    pooled = min(max((own < x).mean(), (others >= x).mean()) for x in own)
    assert found.pooled_eer == pytest.approx(pooled, abs=1e-3)


def test_perfect_and_useless_embeddings():
    people = np.repeat(list("abc"), 4)
    perfect = uerc_scores(np.eye(3).repeat(4, 0), people)
    assert (perfect.eer, perfect.auc, perfect.rank1, perfect.pooled_eer) == (0, 1, 1, 0)
    useless = uerc_scores(np.ones((12, 4)), people)
    assert (useless.eer, useless.auc, useless.pooled_eer) == pytest.approx((0.5, 0.5, 0.5))
    assert (useless.rank1, useless.gini) == (0, None)


@pytest.mark.parametrize("enrolled", [2, 60])
def test_the_curve_holds_for_new_people_with_five_images(enrolled):
    curve = false_match_curve(*population([enrolled] * (1200 // enrolled)))
    rates, scores = np.array(curve).T
    assert (np.diff(rates) < 0).all() and (np.diff(scores) > 0).all() and rates[-1] <= 1e-3
    rows, people = population([5] * 400, seed=1)
    best = (rows[np.argsort(people)] @ rows.T).reshape(400, 5, -1).max(1)
    strangers = best[np.arange(400)[:, None] != people]
    for rate, score in curve[:5]:
        assert 0.5 * rate < (strangers > score).mean() < 1.4 * rate


def test_few_people_give_a_short_curve():
    assert [rate for rate, _ in false_match_curve(*population([3, 1]))] == [0.1, 0.03, 0.01]


@pytest.mark.parametrize("measure", [uerc_scores, false_match_curve])
def test_memory_is_not_quadratic(measure, monkeypatch):
    monkeypatch.setattr(pairs, "_BLOCK_ROWS", 50)
    rows, people = population([1500, 1500])
    tracemalloc.start()
    measure(rows, people)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) ** 2


@pytest.mark.parametrize(
    ("rows", "people", "message"),
    [
        (np.eye(3), [1, 1, 1], "two or more people"),
        (np.eye(3), [1, 2, 3], "nobody has two images"),
        (np.eye(3), [1, 2], "as many embeddings"),
        (np.eye(3) * np.nan, [1, 1, 2], "not finite"),
    ],
)
def test_what_cannot_be_scored_is_refused(rows, people, message):
    with pytest.raises(DataError, match=message):
        uerc_scores(rows, people)


def test_people_are_subfolders(tmp_path):
    for name in (
        "b/left/1.JPG",
        "b/._2.jpg",
        "a/1.png",
        "c/notes.txt",
        "__MACOSX/a/1.png",
        "0.png",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_people(tmp_path) == {"a": [tmp_path / "a/1.png"], "b": [tmp_path / "b/left/1.JPG"]}
    with pytest.raises(DataError, match="one subfolder"):
        find_people(tmp_path / "b")


PEOPLE = ["004.Lan", "012", "Zoë"]


@pytest.mark.parametrize(
    "text",
    [
        "person,group\n004.Lan,women\n012,men\nZoë,women\n099,others\n",
        "4,women\n12,men\nzoe\u0308,Women ",
        "\ufeffSubjects, 2027;\r\n\r\nid;sex\r\n004;women\r\n;\r\n012;men\r\nZoë;women\r\n",
        'Group\tnote\tPerson\nwomen\t"a, b"\t4\nmen\t\t12\nwomen\t\tZoë\nwomen\t\t4\n',
    ],
)
def test_groups_as_people_save_them(text, tmp_path):
    (tmp_path / "groups.csv").write_bytes(text.encode())
    expected = {"004.Lan": "women", "012": "men", "Zoë": "women"}
    assert read_groups(tmp_path / "groups.csv", PEOPLE) == expected


def test_columns_combine(tmp_path):
    (tmp_path / "groups.csv").write_text("person,sex,age\na,f,old\nb,m,young\n")
    expected = {"a": "old / f", "b": "young / m"}
    assert read_groups(tmp_path / "groups.csv", ["a", "b"], ["Age", "sex"]) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"4,f\n12,m\n", "no row for 1 of the 3 people, such as Zoë"),
        (b"4,f\n12,\n", "line 2: 12 has no group"),
        (b"4,f\n004,m\n", "line 2: 004 is in m, and in f"),
        (b"person,sex,age\n4,f,old\n", "--group-by"),
        (b"", "needs a header"),
        (b"Zo\xeb,f\n", "UTF-8"),
    ],
)
def test_unclear_groups_are_refused(content, message, tmp_path):
    (tmp_path / "groups.csv").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_groups(tmp_path / "groups.csv", PEOPLE)
