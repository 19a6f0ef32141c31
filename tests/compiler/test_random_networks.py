"""Seeded random networks over all of the engine's operators, against onnxruntime."""

import edgesight as es
import numpy as np
import pytest
import reference
import toy_ears as ears
import toy_models as toys
from edgesight import _core
from edgesight.compiler.build import Compilation
from edgesight.core.frames import to_frame
from edgesight.core.manifest import read_manifest
from edgesight.tools.calibrate import measure_ranges
from edgesight.zoo.graphs import open_source

WIDTHS = [1, 3, 8, 12, 16, 24, 35]


def random_step(graph, x, earlier):
    """One operator, or a few, that keep the map's size."""
    pick, normal, channels = graph.random.choice, graph.random.normal, graph.channels[x]
    other, width = earlier[pick(len(earlier))], int(pick(WIDTHS))
    dilation = int(pick([1, 2, 3]))

    def pooled():
        return graph.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=int(pick(2)))

    def upsampled():
        small = graph.conv(pooled(), channels, (1, 1))
        modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return graph.op("Add", graph.op("Resize", small, "", "", graph.op("Shape", x), **modes), x)

    def concat(*inputs):
        return graph.op("Concat", *inputs, axis=1, channels=sum(graph.channels[y] for y in inputs))

    steps = [
        lambda: graph.conv(x, width, (1, 1)),
        lambda: graph.conv(x, width, (int(pick([1, 3])), int(pick([3, 5])))),
        lambda: graph.conv(x, width, (2, 2), auto_pad=str(pick(["SAME_UPPER", "SAME_LOWER"]))),
        lambda: graph.conv(x, width, dilations=[dilation] * 2, pads=[dilation] * 4),
        lambda: graph.conv(x, channels, group=channels),
        lambda: graph.conv(graph.conv(x, width, (1, 1)), width, group=width),
        lambda: graph.conv(x, channels, (5, 3), group=channels, dilations=[1, 2], pads=[2] * 4),
        lambda: graph.conv(x, 2 * channels, group=channels),
        lambda: graph.op("Relu", x),
        lambda: graph.op("LeakyRelu", x, alpha=0.2),
        lambda: graph.op("PRelu", x, normal(0, 0.2, (channels, 1, 1))),
        lambda: graph.op("Clip", x, 0.0, 1.5),
        lambda: graph.op(
            "BatchNormalization", x, *normal(0.8, 0.2, (3, channels)), np.ones(channels)
        ),
        lambda: graph.op("Sub", 0.5, graph.op("Div", x, 1.5)),
        lambda: graph.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4),
        lambda: graph.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
        lambda: graph.op(str(pick(["Add", "Sub"])), x, graph.conv(other, channels, (1, 1))),
        lambda: graph.op("Add", x, graph.op("Identity", x)),
        lambda: graph.conv(graph.op("Resize", x, "", [1.0, 1, 2, 2]), width, strides=[2, 2]),
        lambda: concat(other, graph.op("Neg", x)),
        upsampled,
    ]
    return steps[pick(len(steps))]()


def float_step(graph, x):
    """The same from the operators that work in floats, or that move values between layouts."""
    pick, channels = graph.random.choice, graph.channels[x]
    width, heads = int(pick(WIDTHS[2:])), int(pick([1, 3]))

    def attended():
        last = graph.linear(graph.channels_last(x), 18 * heads)
        return graph.channels_first(graph.attended(last, heads))

    def tokens():
        rows = graph.op("Transpose", graph.op("Reshape", x, [1, channels, -1]), perm=[0, 2, 1])
        rows = graph.op("Transpose", graph.mlp(rows, rows), perm=[0, 2, 1])
        return graph.op("Reshape", rows, graph.op("Shape", x))

    steps = [
        lambda: graph.channels_first(graph.norm(graph.channels_last(graph.conv(x, width)))),
        lambda: graph.channels_first(graph.linear(graph.channels_last(x), width)),
        lambda: graph.gelu(graph.conv(x, width, (1, 1))),
        lambda: graph.op("Slice", graph.conv(x, width), [1], [-2], [1], channels=width - 3),
        lambda: graph.op("PRelu", graph.conv(x, channels, group=channels), -1.2),
        attended,
        tokens if channels >= 8 else attended,
    ]
    return steps[pick(len(steps))]()


def random_body(graph, floats):
    side = int(graph.random.choice([3, 5, 7]))
    x = graph.conv("image", int(graph.random.choice(WIDTHS[1:])), (side, side), strides=[4, 4])
    earlier = [graph.conv(x, graph.channels[x], group=graph.channels[x], strides=[2, 2])]
    for _ in range(8):
        x, turn = earlier[-1], floats and graph.random.random() < 0.4
        earlier.append(float_step(graph, x) if turn else random_step(graph, x, earlier))
    return earlier[-1]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


BODY = """
[outputs]
scores = "head[0]"
boxes = "head[1:5]"
[decoder]
kind = "centre"
strides = [8]
"""


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("floats", [False, True])
def test_random_detectors(floats, seed, photo, tmp_path, monkeypatch):
    graph = ears.EarGraph(seed)
    graph.op("Identity", graph.conv(random_body(graph, floats), 5), name="head")
    model = graph.model("head", opset=17)
    network = Compilation(open_source(read_manifest(toys.save(tmp_path, model, BODY))))
    images = [photo[100 : 100 + h, 150 : 150 + w] for w, h in ((17, 23), (203, 150), (96, 41))]
    ranges = measure_ranges(network, [photo, *images])
    bundle = network.bundle(ranges, raw_outputs=network.outputs)
    expected = [
        reference.run_onnx(model.SerializeToString(), toys.normalized(x))["head"][0].transpose(
            1, 2, 0
        )
        for x in images
    ]

    def outputs(precision, threads):
        evaluator = _core.Evaluator(_core.Model(bundle, precision), threads, None)
        return [evaluator.run(to_frame(x), *x.shape[1::-1])[0] for x in images]

    integers = outputs(_core.Precision.INT8, 1)
    # Attention without a residual beside it doubles the error that reaches it.
    assert relative_error(integers[1], expected[1]) < (0.15 if floats else 0.08)
    for isa in es.instruction_sets():
        monkeypatch.setenv("EDGESIGHT_ISA", isa)
        for found, wanted in zip(
            outputs(_core.Precision.FP32, 1 + seed % 3), expected, strict=True
        ):
            np.testing.assert_allclose(found, wanted, atol=1e-4)
        for found, wanted in zip(outputs(_core.Precision.INT8, 3), integers, strict=True):
            # Floats differ in their last bit between instruction sets, and that can tip a byte.
            assert relative_error(found, wanted) <= (0.03 if floats else 0)


@pytest.mark.parametrize("seed", range(20))
def test_random_embedding_models(seed, tmp_path):
    graph = ears.EarGraph(seed)
    x = graph.op("Relu", graph.conv(random_body(graph, floats=seed % 2), 24))
    if seed % 4 < 2:
        x = graph.op("GlobalAveragePool", x)
    else:  # as MobileFaceNet ends
        x = graph.conv(x, 24, (4, 6), group=24, pads=[0] * 4)
    model = graph.ending(graph.linear(graph.op("Flatten", x), 24))
    network = Compilation(open_source(read_manifest(ears.save(tmp_path, model))))
    bundle, images = network.bundle(measure_ranges(network, ears.crops(40, seed=1))), ears.crops(8)
    expected = ears.plain_embeddings(model, images)
    floats, integers = (es.EarRecognizer(bundle, precision=x) for x in ("fp32", "int8"))
    np.testing.assert_allclose(floats.embed(images), expected, atol=1e-5)
    assert relative_error(integers.embed(images), expected) < 0.05


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda g, x: g.op("Tanh", x), "Tanh"),
        (lambda g, x: g.op("Mul", x, x), "Mul.*of two maps"),
        (lambda g, x: g.op("Clip", x, -1.0, 1.0), "Clip.*minimum"),
        (lambda g, x: g.op("Resize", x, "", [1.0] * 4, mode="linear"), "Resize.*nearest"),
        (lambda g, x: g.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4), "AveragePool"),
        (lambda g, x: g.conv(g.op("Transpose", x, perm=[0, 1, 3, 2]), 4), "Conv.*transposed"),
    ],
)
def test_a_missing_operator_is_named(step, message, tmp_path):
    graph = toys.Graph()
    fine, coarse = graph.pyramid()
    with pytest.raises(es.ModelError, match=f"toy.*lacks the operator {message}"):
        es.Detector(toys.save(tmp_path, toys.ssd(graph, (step(graph, fine), coarse))))


def test_maps_that_do_not_meet_are_an_error(tmp_path):
    graph = toys.Graph()
    fine, coarse = graph.pyramid()
    pooled = graph.op("MaxPool", fine, kernel_shape=[2, 2], strides=[2, 2])
    joined = graph.op("Concat", pooled, coarse, axis=1, channels=32)
    manifest = toys.save(tmp_path, toys.ssd(graph, (fine, joined)))
    manifest.write_text(manifest.read_text().replace("align = 16", ""))
    with pytest.raises(es.ModelError, match="raise `align`"):
        es.Detector(manifest).detect(np.zeros((72, 72, 3), np.uint8))
