"""The released ear weights, on crops of people whom they never saw."""

import edgesight as es
import numpy as np
import pytest
from edgesight.evaluate.ears import find_people, uerc_scores
from edgesight.media.images import read_image


@pytest.fixture(scope="module")
def ears(data):
    owners = {x: name for name, paths in find_people(data / "ears/test").items() for x in paths}
    crops = [read_image(path) for path in owners]
    exact = es.EarRecognizer(precision="fp32").embed(crops, "rgb")
    return crops, list(owners.values()), exact


def test_released_weights_never_change():
    digest = "654f0619e0718f72971e9a87a249e5979b7bfe50d7654dc33f7ef6bb7db5af0a"
    assert es.EarRecognizer("edgeear-earvn").weights_id == digest


def test_accuracy(ears):
    """Twelve crops of a person match less often than the card's 175 do."""
    _, people, exact = ears
    scores = uerc_scores(exact, people)
    assert scores.eer < 0.08 and scores.rank1 > 0.87


def test_int8_agrees(ears):
    crops, _, exact = ears
    assert (es.EarRecognizer(precision="int8").embed(crops, "rgb") * exact).sum(1).mean() > 0.995


@pytest.mark.parametrize(
    "change",
    [
        lambda rgb: rgb.mean(2).astype(np.uint8),
        lambda rgb: rgb[:, ::-1],
        lambda rgb: np.pad(rgb, [(round(0.15 * n),) for n in (*rgb.shape[:2], 0)], "edge"),
    ],
    ids=["gray", "mirrored", "looser"],
)
def test_other_cameras_cost_little(ears, change):
    crops, people, exact = ears
    probes = es.EarRecognizer().embed([change(crop) for crop in crops], "rgb")
    assert uerc_scores(exact, people, probes).eer < uerc_scores(exact, people).eer + 0.04


def test_fine_tuning_can_start_from_them(ears):
    torch, cv2 = pytest.importorskip("torch"), pytest.importorskip("cv2")
    from edgesight.tools.train.ear.people import embed
    from edgesight.tools.train.ear.recipe import make_recipe
    from edgesight.tools.train.ear.start import first_network

    views = [cv2.resize(crop, (128, 128)) for crop in ears[0][::12]]
    network = first_network(make_recipe("quick", init="edgeear-earvn"))
    expected = torch.nn.functional.normalize(embed(network, views, torch.device("cpu"))).numpy()
    assert (es.EarRecognizer(precision="fp32").embed(views, "rgb") * expected).sum(1).min() > 0.9999
