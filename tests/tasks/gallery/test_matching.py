"""The rule that accepts people: against the manual's formulas, and on simulated cameras."""

import re
from base64 import b64decode

import edgesight as es
import numpy as np
import pytest
from edgesight import _core
from edgesight.compiler.matching import matching_section
from edgesight.core.manifest import read_manifest
from edgesight.evaluate.ears import false_match_curve
from edgesight.evaluate.ears.galleries import Trials
from edgesight.tasks.gallery.rule import match_spec
from support import ROOT
from toy_embeddings import ToyEars, one_camera, population, random_ears, toy_matching

WIDTH = 70  # it fills no whole number of vectors
DECOY = np.eye(WIDTH, dtype=np.float32)[1]


@pytest.fixture
def gallery(tmp_path):
    ears = ToyEars(width=WIDTH)
    ears.matching = matching_section(toy_matching(WIDTH))
    return es.Gallery(tmp_path / "people.db", ears)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def by_the_manual(rows, probe):
    """The score and the margin, for `toy_matching`."""
    directions, n = unit(rows[:, 1:]), len(rows)
    cosines = (directions @ directions.T)[np.triu_indices(n, 1)]
    alike = max((cosines.sum() + 0.6) / (len(cosines) + 0.6), 0)
    likeness, doubt = alike / np.sqrt(alike + (1 - alike) / n), rows[:, 1].mean() / 0.6
    margin = 1.1 * max(likeness - 0.3, 0) + 0.8 * max(doubt - 0.2, 0)
    margin += 2 * max(likeness - 0.5, 0) * max(doubt, 0)
    return unit(directions.mean(0)) @ unit(probe[1:]), margin


@pytest.mark.parametrize("images", [1, 2, 5, 200])
@pytest.mark.parametrize(("shared", "doubt"), [(0, 0), (0.5, 0), (0.1, 0.25)])
def test_verify_follows_the_manual(images, shared, doubt, gallery):
    rows = one_camera([images + 1], shared, 0.1, WIDTH, seed=images)[0]
    rows[:, 1] = doubt
    probe, rows = unit(rows[0]), unit(rows[1:])
    gallery.enroll("ada", rows)
    score, margin = by_the_manual(rows, probe)
    threshold = np.tanh(np.arctanh(0.5) - 0.05 + margin)
    expected = es.Match("ada", pytest.approx(score, abs=1e-5), score > threshold, threshold)
    for match in (gallery.verify("ada", probe), *gallery.identify(probe)):
        assert vars(match) == vars(expected) | {"threshold": pytest.approx(threshold, abs=1e-5)}


def test_identify_discounts_what_everybody_shares_and_accepts_only_the_best(gallery):
    rng, known = np.random.default_rng(0), {}
    probe = np.eye(WIDTH)[2]
    for name in "abcdefghij":  # each person's images differ widely, yet all lean towards the probe
        known[name] = unit(rng.normal(size=(30, WIDTH)) * (DECOY == 0) + 2 * probe)
        gallery.enroll(name, known[name])
    scores = sorted(by_the_manual(rows, probe)[0] for rows in known.values())
    first, *others = gallery.identify(probe, k=10)
    expected = np.tanh(np.arctanh(0.6) - 0.05 + np.arctanh(np.mean(scores[:-1])))
    assert not first and first.threshold == pytest.approx(expected, abs=1e-5)
    assert all(x.threshold >= first.score for x in others)


def test_a_twin_is_not_accepted_beside_the_best(gallery):
    ada, other = random_ears(2, 0, WIDTH)
    gallery.enroll("ada", ada)
    gallery.enroll("twin", ada + 0.1 * other)
    assert gallery.verify("twin", ada)
    assert [x.accepted for x in gallery.identify(ada)] == [True, False]


def test_what_resembles_a_decoy_is_refused(gallery):
    good = random_ears(3, 0, WIDTH)
    gallery.enroll("ada", good)
    for call in (
        lambda: gallery.enroll("bob", DECOY),
        lambda: gallery.enroll_embeddings("bob", [good[0], DECOY]),
        lambda: gallery.verify("ada", DECOY),
        lambda: gallery.identify(DECOY),
    ):
        with pytest.raises(es.ImageError, match="too dark or blurred"):
            call()
    with pytest.raises(es.ImageError, match="image 2 of 3"):
        gallery.enroll("bob", iter([good[0], DECOY, good[1]]))
    assert gallery.people() == {"ada": 3}


def test_stored_images_that_would_be_refused_count_for_nothing(gallery):
    good, near = random_ears(3, 0, WIDTH), unit(DECOY + 0.1 * random_ears(1, 1, WIDTH)[0])
    gallery.enroll("ada", good)
    before = gallery.verify("ada", good[0])
    fixed = es.Gallery(gallery.path, gallery._ears, threshold=0.9)
    for name in ("ada", "wall"):
        fixed.enroll(name, near)
    assert fixed.verify("wall", near)
    assert gallery.verify("ada", good[0]) == before
    assert gallery.verify("wall", good[0]) == es.Match("wall", 0, False, 1)


def test_few_images_bring_advice_once(gallery, caplog):
    gallery.enroll("ada", random_ears(3, 0, WIDTH))
    assert not caplog.text
    for name in ("bob", "eve"):
        gallery.enroll(name, random_ears(1, 1, WIDTH))
    assert re.findall(r"'(\w+)' has only one image.*More images help", caplog.text) == ["bob"]


def test_without_a_curve_only_a_fixed_threshold_decides(tmp_path):
    ears, (ear,) = ToyEars(), random_ears(1, 0)
    ears.false_match_curve = ()
    gallery = es.Gallery(tmp_path / "people.db", ears)
    gallery.enroll("ada", ear)
    for call in (gallery.identify, lambda image: gallery.verify("ada", image)):
        with pytest.raises(es.ModelError, match=r"fixed threshold.*edgesight eval ears"):
            call(ear)
    assert es.Gallery(gallery.path, ears, threshold=0.5).verify("ada", ear)


@pytest.mark.parametrize("curve", [ToyEars.false_match_curve, [(0.01, 0.5)], [(0.1, 0), (0.01, 0)]])
def test_thresholds_keep_rising_past_the_curve(curve):
    rows, thresholds = np.float32(random_ears(9, 0)), []
    for rate in np.logspace(-2, -12, 41):
        matcher = _core.Matcher(_core.MatchSpec(512, curve, b""), rate, None)
        matcher.add([0] * 9, rows)
        thresholds.append(matcher.verify([0], rows[:1])[2].item())
    assert (np.diff(thresholds) > 0).all() and thresholds[-1] < 1


def test_matching_data_of_another_length_is_refused():
    ears = ToyEars()
    ears.matching = matching_section(toy_matching(WIDTH))
    with pytest.raises(es.ModelError, match=r"toy: its embedding\.matching does not suit"):
        match_spec(ears)


def test_a_bundle_without_matching_data_gets_the_zoos(tmp_path):
    manifest = read_manifest(ROOT / "models/edgeear-earvn.toml")
    decoy = np.frombuffer(b64decode(manifest.embedding.matching.decoys[0]), np.int8)
    es.Gallery(tmp_path / "other.db", ToyEars()).enroll("wall", decoy)
    with pytest.raises(es.ImageError):
        es.Gallery(tmp_path / "people.db", ToyEars(manifest.weights.sha256)).enroll("wall", decoy)


@pytest.mark.parametrize("images", [1, 3, 5, 20])
def test_a_camera_that_the_curve_never_saw_lets_few_strangers_in(images):
    ears = ToyEars(width=192)
    ears.false_match_curve = false_match_curve(*one_camera([30] * 20, 0, 0.25))
    rows, people = one_camera([21] * 32, seed=1)
    best = (rows[people == 0][:5] @ rows[people != 0].T).max(0)
    assert (best > dict(ears.false_match_curve)[0.01]).mean() > 0.9
    trials = Trials(ears, rows, people)
    verified, identified = (trials.errors(size, images) for size in (1, 30))
    assert max(verified.strangers_accepted, identified.strangers_accepted) <= 0.02
    assert images < 5 or verified.members_missed < 0.5


@pytest.mark.parametrize("counts", [[1], [5], [400], [1] * 30, [5] * 30, [60] * 10, [5] * 3000])
def test_strangers_are_seldom_accepted_among_any_number(counts):
    """The curve comes from 16 people, and ends near 0.1%."""
    spec = _core.MatchSpec(24, false_match_curve(*population([60] * 16)), b"")
    matcher, (rows, people) = _core.Matcher(spec, 0.01, None), population(counts, seed=1)
    matcher.add(people.tolist(), rows)
    assert matcher.identify(population([1] * 2000, seed=2)[0], 1)[3].mean() <= 0.02
