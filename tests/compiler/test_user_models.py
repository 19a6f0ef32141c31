"""A user's detector takes a manifest and no code, and a wrong manifest is refused."""

import edgesight as es
import numpy as np
import pytest
import reference
import toy_models as toys
from support import as_rows, assert_identical, assert_same_rows

BACKENDS = pytest.mark.parametrize("backend", ["native", "onnxruntime"])


@pytest.fixture
def image(photo):
    return photo[100:196, 200:328]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def ssd_priors():
    return reference.plain_priors(128, 96, (8, 16), ([12, 20], [40]))


def run(model, image):
    return reference.run_onnx(model.SerializeToString(), toys.normalized(image))


def check(manifest, backend, image, boxes, scores, points=None):
    threshold = reference.gap_near(scores, np.median(scores))
    detector = es.Detector(
        manifest, backend=backend, size="published", score_threshold=threshold, nms_threshold=1
    )
    expected = reference.rows_above(threshold, (128, 96), boxes, scores, points)
    assert_same_rows(as_rows(detector.detect(image)), expected, 0.01)


@BACKENDS
def test_priors(backend, image, tmp_path):
    model = toys.ssd()
    out = run(model, image)
    boxes = reference.plain_boxes(out["loc"][0], ssd_priors())
    check(toys.save(tmp_path, model), backend, image, boxes, out["conf"][0, :, 1])


def test_priors_with_max_out_and_l2_norm_as_in_s3fd(image, tmp_path):
    graph = toys.Graph()
    fine, coarse = graph.pyramid()
    fine = graph.op("Div", fine, graph.op("Add", graph.op("ReduceL2", fine, axes=[1]), 1e-3))
    logits = graph.conv(fine, 4)
    background = graph.op("ReduceMax", graph.op("Slice", logits, [0], [3], [1]), axes=[1])
    first = graph.op("Concat", background, graph.op("Slice", logits, [3], [4], [1]), axis=1)
    graph.op(
        "Concat", graph.rows(first, 2), graph.rows(graph.conv(coarse, 2), 2), axis=1, name="conf"
    )
    graph.op(
        "Concat", *(graph.rows(graph.conv(x, 4), 4) for x in (fine, coarse)), axis=1, name="loc"
    )
    model = graph.model("loc", "conf")
    body = toys.SSD.replace("[[12, 20], [40]]", "[[32], [64]]")
    manifest = toys.save(
        tmp_path, model, body.replace("[decoder]", 'score_activation = "softmax"\n[decoder]')
    )
    out = run(model, image)
    boxes = reference.plain_boxes(
        out["loc"][0], reference.plain_priors(128, 96, (8, 16), ([32], [64]))
    )
    check(
        manifest, "onnxruntime", image, boxes, sigmoid(out["conf"][0, :, 1] - out["conf"][0, :, 0])
    )
    with pytest.raises(es.ModelError, match="lacks the operator ReduceL2"):
        es.Detector(manifest)


@BACKENDS
def test_centre_and_size_as_in_csp(backend, image, tmp_path):
    """Bare maps, with height before width and y before x."""
    graph = toys.Graph()
    x = graph.pyramid()[0]
    graph.op("Sigmoid", graph.conv(x, 1), name="centre")
    for name in ("scale", "offset"):
        graph.op("Identity", graph.conv(x, 2, gain=0.5), name=name)
    model = graph.model("centre", "scale", "offset")
    body = """
        [outputs]
        scores = "centre"
        boxes = ["offset[1]", "offset[0]", "scale[1]", "scale[0]"]
        [decoder]
        kind = "centre"
        strides = [8]
        offset = 0.5
    """
    out = {name: x[0, ::-1].reshape(len(x[0]), -1).T for name, x in run(model, image).items()}
    centres = reference.plain_priors(128, 96, [8], [[8]])[:, :2] + 8 * out["offset"]
    halves = 4 * np.exp(out["scale"])
    boxes = np.hstack([centres - halves, centres + halves])
    check(toys.save(tmp_path, model, body), backend, image, boxes, out["centre"][:, 0])


@BACKENDS
def test_distances_as_in_scrfd(backend, image, tmp_path):
    graph = toys.Graph()
    for stride, x in zip((8, 16), graph.pyramid(), strict=True):
        graph.op("Sigmoid", graph.rows(graph.conv(x, 2), 1), name=f"score{stride}")
        sides = graph.op("Add", graph.op("Mul", graph.conv(x, 8), 0.2), 2.0)
        graph.rows(sides, 4, f"box{stride}")
        graph.rows(graph.conv(x, 20), 10, f"kps{stride}")
    model = graph.model(*(f"{x}{stride}" for x in ("score", "box", "kps") for stride in (8, 16)))
    body = """
        [outputs]
        scores = ["score8", "score16"]
        boxes = ["box8", "box16"]
        landmarks = ["kps8", "kps16"]
        [decoder]
        kind = "distances"
        strides = [8, 16]
        anchors_per_cell = 2
    """
    out = run(model, image)
    score, box, kps = (
        np.vstack([out[f"{x}8"][0], out[f"{x}16"][0]]) for x in ("score", "box", "kps")
    )
    cells = reference.plain_priors(128, 96, (8, 16), ([8, 8], [16, 16]))
    cells[:, :2] -= cells[:, 2:] / 2
    boxes = np.tile(cells[:, :2], 2) + box * cells[:, 2:3] * [-1, -1, 1, 1]
    points = reference.plain_points(kps, cells, 1)
    check(toys.save(tmp_path, model, body), backend, image, boxes, score[:, 0], points)


@BACKENDS
def test_distances_as_in_lffd(backend, image, tmp_path):
    """The graph scales its own input, the face comes first, and distances are signed."""
    graph = toys.Graph()
    x = graph.op("Mul", graph.op("Sub", "image", 0.25), 0.5)
    x = graph.op("Relu", graph.conv(x, 8, (8, 8), strides=[8, 8], pads=[0] * 4))
    graph.op("Softmax", graph.conv(x, 2), axis=1, name="score")
    signs = np.array([1.0, 1, -1, -1]).reshape(4, 1, 1)
    graph.op("Add", graph.conv(x, 4, gain=0.2), signs, name="box")
    model = graph.model("score", "box")
    body = """
        [outputs]
        scores = ["score[1]", "score[0]"]
        boxes = "box"
        [decoder]
        kind = "distances"
        strides = [8]
        sides = [[10]]
        offset = [0.375]
        variances = [1, -1]
    """
    out = {name: x[0].reshape(len(x[0]), -1).T for name, x in run(model, image).items()}
    centres = reference.plain_priors(128, 96, [8], [[8]])[:, :2] - 1
    boxes = np.tile(centres, 2) - 10 * out["box"]
    check(toys.save(tmp_path, model, body), backend, image, boxes, out["score"][:, 0])


@BACKENDS
def test_a_network_of_fixed_shape_is_letterboxed(backend, image, tmp_path):
    manifest = toys.save(tmp_path, toys.ssd(size=(128, 96)))
    detector = es.Detector(manifest, backend=backend, size="published", nms_threshold=1)
    assert detector.plan(64, 96).passes[0][1:3] == ((128, 96), (0, 0, 64, 96))
    small, large = detector.detect(image), detector.detect(image.repeat(2, 0).repeat(2, 1))
    np.testing.assert_array_equal(large.confidence, small.confidence)
    np.testing.assert_allclose(large.xyxy, 2 * small.xyxy)
    assert {x.size for x in detector.replace(size="auto").plan(5000, 900).passes} == {(128, 96)}
    with pytest.raises(es.ArgumentError, match="only at 128x96"):
        detector.replace(size=(64, 64))


@BACKENDS
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"conf"', '"confidence"', "no output 'confidence'; it has: loc, conf"),
        ('"loc"', '"conf"', r"outputs.boxes \(conf\) gives 2 values"),
        ('scores = "conf"', 'scores = "loc"', r"outputs.scores \(loc\) gives 4 values"),
        ('"conf"', '"conf[1]"', "all the columns of one anchor's softmax"),
        ("[8, 16]", "[4, 8]", r"strides of about \[8, 16\]"),
        ("[12, 20]", "[12, 20, 30]", "output 'conf' has 4 values for each cell"),
        ("[12, 20]", "[12]", "outputs.scores"),
        ("[decoder]", 'score_activation = "sigmoid"\n[decoder]', "ends in a softmax"),
        ("[decoder]", 'landmarks = "loc"\n[decoder]', r"outputs.landmarks \(loc\)"),
    ],
)
def test_a_manifest_that_does_not_match_is_refused(old, new, message, backend, tmp_path):
    with pytest.raises(es.ModelError, match=message):
        es.Detector(toys.save(tmp_path, toys.ssd(), toys.SSD.replace(old, new)), backend=backend)


def test_a_decoder_inside_the_file_is_pointed_out(tmp_path):
    graph = toys.Graph()
    toys.ssd(graph)
    graph.op("Exp", "loc", name="boxes")
    manifest = toys.save(
        tmp_path, graph.model("boxes", "conf"), toys.SSD.replace('"loc"', '"boxes"')
    )
    for backend in ("native", "onnxruntime"):
        with pytest.raises(es.ModelError, match=r"Exp.*own decoder"):
            es.Detector(manifest, backend=backend)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("align", "allign", "unknown key input.allign"),
        ('channels = "rgb"', "", "input.channels is missing"),
        ('"rgb"', '"RGB"', 'input.channels must be "bgr" or "rgb"'),
        ("127.5", '"127,5"', "input.mean must be a number or"),
        ("127.5", "[0.485, 0.456]", "input.mean must be"),
        ("std = 64", "std = 0", "input.std"),
        ("[[12, 20], [40]]", "[[12, 20]]", "one entry for each stride"),
        ("[input]", 'url = "https://example.invalid/x"\n[input]', "needs weights.sha256"),
        ("[input]", "[input", "line"),
    ],
)
def test_a_malformed_manifest_is_refused(old, new, message, tmp_path):
    manifest = toys.save(tmp_path, toys.ssd())
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(es.ModelError, match=f"toy.toml: .*{message}"):
        es.Detector(manifest)


def test_a_manifest_saved_on_windows(image, tmp_path):
    manifest = toys.save(tmp_path, toys.ssd())
    expected, text = es.Detector(manifest).detect(image), manifest.read_text()
    manifest.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert_identical(es.Detector(manifest).detect(image), expected)
    manifest.write_bytes(text.encode("utf-16"))
    with pytest.raises(es.ModelError, match="UTF-8"):
        es.Detector(manifest)


def test_weights_alone_ask_for_a_manifest(tmp_path):
    with pytest.raises(es.ModelError, match="need a manifest"):
        es.Detector(tmp_path / "net.onnx")
    with pytest.raises(es.ModelError, match=r"no model is named 'yunet'.*yunet-s"):
        es.Detector("yunet")
