import pickle

import cv2
import edgesight as es
import numpy as np
import pytest
import reference
from edgesight.core.geometry import box_overlaps


def scattered(count, seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, random.choice([100, 2000]), (count, 2))
    boxes = np.hstack([corners, corners + random.uniform(5, 80, (count, 2))]).astype(np.float32)
    return boxes, random.uniform(0.01, 1, count).astype(np.float32), random.integers(-1, 2, count)


def as_xywh(boxes):
    return np.hstack([boxes[:, :2], boxes[:, 2:].astype(float) - boxes[:, :2]])


@pytest.mark.parametrize("count", [1, 15, 17, 100, 3000, 20_000])
@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.7])
def test_nms_keeps_what_opencv_keeps(count, threshold, isa):
    boxes, scores, _ = scattered(count, count)
    expected = cv2.dnn.NMSBoxes(as_xywh(boxes), scores, 0.0, threshold)
    assert es.ops.nms(boxes, scores, threshold).tolist() == list(expected)


def test_nms_per_class_and_above_a_score():
    boxes, scores, classes = scattered(900, 1)
    expected = []
    for label in (-1, 0, 1):
        members = np.flatnonzero(classes == label)
        expected += members[
            cv2.dnn.NMSBoxes(as_xywh(boxes[members]), scores[members], 0.4, 0.3)
        ].tolist()
    kept = es.ops.nms(boxes, scores, 0.3, class_ids=classes, score_threshold=0.4)
    assert kept.tolist() == sorted(expected, key=lambda i: -scores[i])


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("method", ["linear", "gaussian"])
def test_soft_nms(method, per_class):
    boxes, scores, classes = scattered(200, 2)
    overlaps = box_overlaps(boxes, boxes) * (classes[:, None] == classes if per_class else 1)
    decay = (
        np.exp(-(overlaps**2) / 0.4) if method == "gaussian" else 1 - overlaps * (overlaps > 0.3)
    )
    left, expected = scores.astype(float), {}
    while left.max() >= 0.05:
        best = int(left.argmax())
        expected[best], left[best] = left[best], 0
        left *= decay[best]
    options = {"class_ids": classes if per_class else None, "score_threshold": 0.05, "sigma": 0.4}
    kept, final = es.ops.nms(boxes, scores, 0.3, method=method, return_scores=True, **options)
    assert kept.tolist() == list(expected)
    np.testing.assert_allclose(final, list(expected.values()), rtol=1e-4)


def test_nothing_in_nothing_out():
    assert es.ops.nms([], [], 0.5).shape == (0,)
    assert es.ops.decode_boxes(np.empty((0, 4)), np.empty((0, 4))).shape == (0, 4)
    assert es.ops.decode_landmarks(np.empty((0, 10)), np.empty((0, 4))).shape == (0, 5, 2)


def test_decoding(isa):
    random = np.random.default_rng(0)
    priors, deltas = random.uniform(1, 300, (777, 4)), random.normal(0, 3, (777, 14))
    expected = reference.plain_boxes(deltas[:, :4], priors, (0.2, 0.3))
    np.testing.assert_allclose(
        es.ops.decode_boxes(deltas[:, :4], priors, (0.2, 0.3)), expected, 1e-5, 1e-3
    )
    points = es.ops.decode_landmarks(deltas[:, 4:], priors).reshape(-1, 10)
    np.testing.assert_allclose(points, reference.plain_points(deltas[:, 4:], priors), 1e-5, 1e-3)


def test_priors():
    strides, sides = (32, 64, 128), ([32, 64, 128], [256], [512])
    found = es.ops.priors((300, 200), strides, sides, densities=([4, 2, 1], [1], [1]))
    np.testing.assert_allclose(
        found, reference.plain_priors(300, 200, strides, sides, {32: 4, 64: 2})
    )
    oblong = es.ops.priors((99, 99), [10], [[(4, 6)]], offset=0, grids=[(2, 1)])
    assert oblong.tolist() == [[0, 0, 4, 6], [10, 0, 4, 6]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: es.ops.nms(np.ones((3, 5)), np.ones(3), 0.5), r"shape \(n, 4\)"),
        (lambda: es.ops.nms(np.ones((3, 4)), np.ones(2), 0.5), "same length"),
        (lambda: es.ops.nms(np.ones((1, 4)), [np.nan], 0.5), "NaN"),
        (lambda: es.ops.nms(np.full((1, 4), np.inf), [1], 0.5), "finite"),
        (lambda: es.ops.nms([[50, 50, 10, 10]], [1], 0.5), "x1, y1, x2, y2"),
        (lambda: es.ops.nms(np.ones((1, 4)), [1], 50), "iou_threshold"),
        (lambda: es.ops.nms(np.ones((50_001, 4)), np.ones(50_001), 0.5, method="linear"), "50,000"),
        (lambda: es.ops.decode_boxes(np.ones((3, 4)), np.ones((2, 4))), "same length"),
        (lambda: es.ops.decode_landmarks(np.ones((3, 5)), np.ones((3, 4))), "2k"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(es.ArgumentError, match=message):
        call()


def low_rank_case(inputs, rank, outputs, rows):
    random = np.random.default_rng(rows)
    sizes = (rank, inputs), (outputs, rank), outputs, (rows, inputs)
    down, up, bias, x = (random.normal(0, 1, size).astype(np.float32) for size in sizes)
    return down, up, bias, x * np.exp(random.normal(0, 3, (rows, 1))).astype(np.float32)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("int8", 0.05)])
@pytest.mark.parametrize("rows", [1, 7, 101])
@pytest.mark.parametrize("shape", [(192, 115, 768), (768, 115, 192), (37, 21, 50), (1, 1, 1)])
def test_low_rank_linear_is_two_products(shape, rows, precision, tolerance, isa):
    down, up, bias, x = low_rank_case(*shape, rows)
    product = x.astype(float) @ down.T @ up.T
    found = es.ops.LowRankLinear(down, up, bias, precision)(x)
    assert (found.shape, found.dtype) == (product.shape, np.float32)
    errors = np.linalg.norm(found - bias - product, axis=1)
    assert (errors < tolerance * np.linalg.norm(product, axis=1) + 1e-5).all()


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_low_rank_linear_takes_any_rows(precision):
    down, up, _, x = low_rank_case(20, 5, 9, 6)
    layer = pickle.loads(pickle.dumps(es.ops.LowRankLinear(down, up, precision=precision)))
    expected = layer(x)
    assert (layer.precision, layer(x[:0]).shape) == (precision, (0, 9))
    np.testing.assert_array_equal(layer(x.reshape(2, 3, 20).tolist()), expected.reshape(2, 3, 9))
    np.testing.assert_array_equal(layer(np.asfortranarray(x)[3]), expected[3])
    x[0], x[1, 4] = 0, np.nan
    found = layer(x)
    assert not found[0].any() and np.isnan(found[1]).all()
    np.testing.assert_array_equal(found[2:], expected[2:])


def test_low_rank_linear_names_what_does_not_fit():
    down, up, bias, x = low_rank_case(20, 5, 9, 6)
    for arguments, message in [
        ((down.T, up), "must have shape"),
        ((down, up, bias[1:]), "bias"),
        ((down * np.inf, up), "finite"),
        ((down, up, bias, "fp16"), "precision"),
    ]:
        with pytest.raises(es.ArgumentError, match=message):
            es.ops.LowRankLinear(*arguments)
    with pytest.raises(es.ArgumentError, match="20 values"):
        es.ops.LowRankLinear(down, up)(x.T)
