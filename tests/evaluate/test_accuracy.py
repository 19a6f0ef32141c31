"""Average precision on every twelfth WIDER FACE validation image."""

from functools import cache

import edgesight as es
import numpy as np
import pytest
from edgesight.core.workers import map_in_order, usable_cores
from edgesight.evaluate import wider
from edgesight.evaluate.precision import Matches
from edgesight.media.images import read_image
from reference import PLAIN
from support import ZOO


@pytest.fixture(scope="module")
def score(data, weights):
    present = wider.present_images(data / "wider", wider.read_labels(data / "wider"))
    images = list(map_in_order(read_image, [path for path, _ in present], usable_cores()))

    @cache
    def score(name, size, precision="fp32", backend="native"):
        detector = es.Detector(name, size=size, precision=precision, backend=backend)
        least, overlap = detector.evaluation_thresholds
        detect = detector.replace(score_threshold=least, nms_threshold=overlap).detect
        found = map_in_order(lambda image: detect(image, "rgb"), images, usable_cores())
        matches = Matches([x for _, x in present], ((f.xyxy, f.confidence) for f in found))
        return np.array(list(matches.average_precision().values()))

    return score


@pytest.mark.parametrize(
    ("name", "backend"),
    [(name, "native") for name in PLAIN]
    + [(name, "onnxruntime") for name in ("yunet-s", "ulfg-rfb-320", "faceboxes")],
)
def test_published_size_reproduces_the_plain_pipeline(name, backend, score):
    options = {} if backend == "native" else {"backend": backend}
    np.testing.assert_allclose(score(name, "published", **options), PLAIN[name], atol=0.003)


@pytest.mark.parametrize("name", ZOO)
def test_default_sizing_loses_next_to_nothing(name, score):
    assert (score(name, "published") - score(name, "auto")).max() <= 0.005


@pytest.mark.parametrize("name", ZOO)
def test_int8_stays_close(name, score):
    """So few images are noisy; the docs have the whole set."""
    assert (score(name, "published") - score(name, "published", "int8")).max() <= 0.01
