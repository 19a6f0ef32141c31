"""What the gallery answers, against a dictionary of arrays."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import edgesight as es
import numpy as np
import pytest
from toy_embeddings import ToyEars, random_ears


@pytest.fixture
def gallery(tmp_path):
    return es.Gallery(tmp_path / "new/people.db", ToyEars())


def assert_ranks(gallery, known, probe, k):
    means = {name: np.mean(rows, 0) for name, rows in known.items()}
    best = {name: float(mean @ probe / np.linalg.norm(mean)) for name, mean in means.items()}
    expected = sorted(best, key=best.get, reverse=True)[:k]
    matches = gallery.identify(probe, k=k)
    assert [x.name for x in matches] == expected
    assert [x.score for x in matches] == pytest.approx([best[x] for x in expected], abs=1e-5)


def test_enrol_verify_identify_and_remove(gallery):
    ada, bob, (stranger,) = random_ears(3, 0), random_ears(2, 1), random_ears(1, 2)
    assert gallery.identify(stranger) == []
    gallery.enroll("bob", iter(bob))
    gallery.enroll("ada", ada[:2])
    gallery.enroll("ada", ada[2])
    assert list(gallery.people().items()) == [("ada", 3), ("bob", 2)]
    assert (list(gallery), len(gallery), "ada" in gallery) == (["ada", "bob"], 2, True)

    match = gallery.verify("ada", ada[2])
    assert (
        match == es.Match("ada", pytest.approx(3**-0.5, abs=0.05), True, pytest.approx(0.5))
        and match
    )
    assert not gallery.verify("ada", bob[0])
    assert [(x.name, x.accepted) for x in gallery.identify(bob[0] + bob[1])] == [
        ("bob", True),
        ("ada", False),
    ]
    assert not any(gallery.identify(stranger))

    gallery.remove("bob")
    assert [x.name for x in gallery.identify(bob[1])] == ["ada"] and "bob" not in gallery
    for call in (lambda: gallery.remove("bob"), lambda: gallery.verify("bob", bob[0])):
        with pytest.raises(es.GalleryError, match="nobody named 'bob'"):
            call()
    with gallery:
        assert pickle.loads(pickle.dumps(gallery)).verify("ada", ada[0])
    with pytest.raises(es.GalleryError, match="closed"):
        gallery.people()


def test_identify_follows_every_writer(gallery):
    rng, other, known = np.random.default_rng(0), es.Gallery(gallery.path, ToyEars()), {}
    for step in range(60):
        name, writer = f"p{rng.integers(12)}", (gallery, other)[rng.integers(2)]
        if name in known and rng.random() < 0.4:
            writer.remove(name)
            del known[name]
        else:
            rows = random_ears(rng.choice([1, 2, 5, 150]), step)
            writer.enroll(name, rows)
            known.setdefault(name, []).extend(rows)
        if rng.random() < 0.6:
            assert_ranks(gallery, known, random_ears(1, 1000 + step)[0], rng.integers(1, 15))
    assert gallery.people() == {name: len(rows) for name, rows in known.items()}


def test_long_lists_of_candidates(gallery):
    known = {f"p{x}": random_ears(1 + x % 3, x) for x in range(110)}
    for name, rows in known.items():
        gallery.enroll(name, rows)
    gallery.remove("p7")
    del known["p7"]
    for k in (100, 101, 10**12):
        assert_ranks(gallery, known, random_ears(1, 7)[0], k)


def test_a_backup_put_in_place_of_an_open_gallery(gallery, tmp_path):
    ada, bob, eve = ([x] for x in random_ears(3, 0))
    gallery.enroll("ada", ada)
    shutil.copy(gallery.path, tmp_path / "backup.db")
    gallery.enroll("bob", bob)
    assert gallery.identify(bob[0])[0]
    es.Gallery(tmp_path / "backup.db", ToyEars()).enroll("eve", eve)
    (tmp_path / "backup.db").replace(gallery.path)
    assert_ranks(gallery, {"ada": ada, "eve": eve}, bob[0], 5)


def test_threads_share_a_gallery(gallery):
    def work(number):
        rows = random_ears(3, number)
        gallery.enroll(f"p{number}", rows)
        return gallery.identify(rows[1])[0].name, gallery.verify(f"p{number}", sum(rows)).accepted

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(24))) == [(f"p{x}", True) for x in range(24)]


def test_names_stay_text(gallery):
    names = ["'; DROP TABLE people; --", "007", "7", "Ada", "ada", "耳", "Zoë"]
    for name in [*names, " Zoe\u0308 "]:
        gallery.enroll(name, random_ears(1, 0))
    assert gallery.people() == dict.fromkeys(names, 1) | {"Zoë": 2}


@pytest.mark.parametrize("first", ["Zoë", "Z\u200coë"])
def test_names_that_look_the_same_are_one_person(first, gallery):
    names = [first, "Zoë", "Zoe\u200d\u0308", "\ufeff Zoë", "Zo\xadë\ufe0f"]
    for name in names:
        gallery.enroll(name, random_ears(1, 0))
    assert gallery.people() == {first: 5}
    assert {gallery.verify(name, random_ears(1, 0)[0]).name for name in names} == {first}
    gallery.remove(names[-1])
    assert b"Zo" not in gallery.path.read_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g, ear: g.enroll("\u200b", ear), "no visible character"),
        (lambda g, ear: g.enroll(" ", ear), "1 to 1,000 characters"),
        (lambda g, ear: g.enroll("a\nb", ear), "control characters"),
        (lambda g, ear: g.enroll("\udcff", ear), "not valid text"),
        (lambda g, ear: g.enroll(7, ear), "a name is a string"),
        (lambda g, ear: g.enroll("bob", []), "no images"),
        (lambda g, ear: g.enroll("bob", [ear, ear * np.nan]), "not finite"),
        (lambda g, ear: g.enroll_embeddings("bob", ear[:9]), "rows of 512"),
        (lambda g, ear: g.enroll_embeddings("bob", [[ear]]), "rows of 512"),
        (lambda g, ear: g.identify(ear, k=0), "k must be"),
        (lambda g, ear: g.identify([ear, ear]), "one image at a time"),
        (lambda g, ear: es.Gallery(g.path).identify(ear), "with an EarRecognizer"),
        (lambda g, ear: es.Gallery(g.path).enroll_embeddings("bob", ear), "with an EarRecognizer"),
        (lambda g, ear: es.Gallery(g.path, "toy"), "needs an EarRecognizer"),
        (lambda g, ear: es.Gallery(g.path, false_match_rate=1), "at most 0.1"),
        (lambda g, ear: es.Gallery(g.path, threshold=float("nan")), "a cosine"),
        (lambda g, ear: es.Gallery(":memory:", ToyEars()), "always a file"),
    ],
)
def test_bad_input_changes_nothing(call, message, gallery):
    (ear,) = random_ears(1, 0)
    gallery.enroll("ada", ear)
    before = gallery.path.read_bytes()
    with pytest.raises(es.EdgesightError, match=message):
        call(gallery, ear)
    assert gallery.path.read_bytes() == before


def test_thresholds_follow_the_rate_and_the_number_of_people(gallery):
    (ear,) = random_ears(1, 0)
    gallery.enroll("ada", random_ears(5, 1))
    assert gallery.identify(ear)[0].threshold == pytest.approx(0.5)
    for number in range(9):
        gallery.enroll(str(number), random_ears(5, 2 + number))
    assert gallery.identify(ear)[0].threshold == pytest.approx(0.6, abs=0.02)
    assert gallery.verify("ada", ear).threshold == pytest.approx(0.5)
    strict = es.Gallery(gallery.path, ToyEars(), false_match_rate=0.001)
    assert strict.verify("ada", ear).threshold == pytest.approx(0.6)
    assert all(es.Gallery(gallery.path, ToyEars(), threshold=-0.5).identify(ear))
