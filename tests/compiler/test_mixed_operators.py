"""Any model may use any operator: a detector with an embedding model's, through `Detector`."""

import struct
from dataclasses import replace

import edgesight as es
import numpy as np
import pytest
import toy_ears as ears
import toy_models as toys
from edgesight import _core
from edgesight.compiler.build import Compilation
from edgesight.core.manifest import read_manifest
from edgesight.tools.calibrate import measure_ranges
from edgesight.zoo.graphs import open_source
from support import ROOT, as_rows, assert_same_rows

EVERY_BOX = {"size": "published", "score_threshold": 0, "nms_threshold": 1}


def compiled(path):
    return Compilation(open_source(read_manifest(path)))


def version_of(bundle):
    return struct.unpack_from("<I", bundle, 8)[0]


@pytest.fixture(scope="module")
def transformer(photo, tmp_path_factory):
    path = toys.save(tmp_path_factory.mktemp("transformer"), ears.transformer_detector())
    network = compiled(path)
    return path, network.bundle(measure_ranges(network, [photo, photo[:96, :128]]))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("size", [(16, 16), (112, 48), (400, 80)])
def test_a_detector_with_norms_gelu_and_attention(size, threads, isa, transformer, photo):
    (path, bundle), image = transformer, photo[100 : 100 + size[1], 150 : 150 + size[0]]
    expected = as_rows(es.Detector(path, backend="onnxruntime", **EVERY_BOX).detect(image))
    floats, integers = (
        as_rows(es.Detector(bundle, precision=x, threads=threads, **EVERY_BOX).detect(image))
        for x in ("fp32", "int8")
    )
    assert_same_rows(floats, expected, 0.01)
    errors = np.abs(integers[:, None] - expected).max(2).min(0)  # pixels, or hundredths of a score
    assert errors.mean() < 1 and np.quantile(errors, 0.99) < 5


def test_a_bundle_has_the_oldest_version_that_holds_it(transformer, tmp_path):
    ear = ears.save(tmp_path, ears.hybrid())
    bundles = [compiled(x).bundle() for x in (toys.save(tmp_path, toys.ssd()), ear)]
    ear.write_text(ear.read_text().replace("false_match_curve", "# false_match_curve"))
    bundles += [compiled(ear).bundle(), transformer[1]]
    assert list(map(version_of, bundles)) == [1, 2, 3, 3]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("int8", 2)])
def test_format_version_3_still_opens(precision, tolerance, isa):
    """The stored files never change: every later release must read them alike."""
    path = ROOT / "tests/formats/bundle-v3.esb"
    stored = np.load(path.with_suffix(".npz"))
    faces = es.Detector(path, precision=precision, **EVERY_BOX).detect(stored["image"])
    assert version_of(path.read_bytes()) == 3
    assert_same_rows(as_rows(faces), stored[precision], tolerance)


def test_ranges_may_name_a_layer_by_any_tensor_that_holds_it(tmp_path):
    network = compiled(ears.save(tmp_path, ears.hybrid()))  # it ends in an Identity
    ranges = measure_ranges(network, ears.crops(4))
    renamed = dict(ranges.statistics)
    renamed[network.source.body.graph.node[-1].input[0]] = renamed.pop("embedding")
    assert network.bundle(replace(ranges, statistics=renamed)) == network.bundle(ranges)


def test_ranges_may_lack_a_layer_that_only_a_sum_reads(tmp_path):
    model, images = ears.convolutional(), ears.crops(20)
    network = compiled(ears.save(tmp_path, model))
    ranges = measure_ranges(network, ears.crops(40, seed=1))
    residual = [node for node in model.graph.node if node.op_type == "Add"][1]
    del ranges.statistics[residual.input[1]]
    found = es.EarRecognizer(network.bundle(ranges), precision="int8").embed(images)
    expected = ears.plain_embeddings(model, images)
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected - expected.mean(0))


def test_plain_convolutions_embed_in_integers_and_stay_close_to_fp32(tmp_path):
    network = compiled(ears.save(tmp_path, ears.bottlenecks()))
    bundle, images = network.bundle(measure_ranges(network, ears.crops(40, seed=1))), ears.crops(20)
    types = [layer[1] for layer in _core.Model(bundle, _core.Precision.INT8).layers()]
    assert _core.ElementType.FLOAT not in types[:-2]  # all but the layers on a single pixel
    floats, integers = (
        es.EarRecognizer(bundle, precision=x).embed(images) for x in ("fp32", "int8")
    )
    assert (floats * integers).sum(1).min() > 0.999
    # Random weights make all embeddings alike, so what tells them apart must survive too.
    floats, integers = floats - floats.mean(0), integers - floats.mean(0)
    lengths = np.linalg.norm(floats, axis=1) * np.linalg.norm(integers, axis=1)
    assert ((floats * integers).sum(1) / lengths).min() > 0.99
