"""What a file says is either computed as onnxruntime does, at every size, or refused."""

import edgesight as es
import numpy as np
import onnx
import pytest
import reference
import toy_ears as ears
import toy_models as toys
from edgesight import _core
from edgesight.compiler.build import Compilation
from edgesight.core.frames import to_frame
from edgesight.core.manifest import read_manifest
from edgesight.zoo.graphs import open_source

BODY = (
    '[outputs]\nscores = "head[0]"\nboxes = "head[1:5]"\n[decoder]\nkind = "centre"\nstrides = [8]'
)
DOUBLE = [1.0, 1, 2, 2]
NORM = np.ones((4, 18))
FLOORING = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


def compiled(step, opset, folder):
    """`step` keeps the size of a map with 18 channels. The manifest allows any size at all."""
    g = ears.EarGraph()
    x = g.conv("image", 18, (8, 8), strides=[8, 8], pads=[0] * 4)
    model = g.model(g.op("Identity", g.conv(step(g, x), 5), name="head"), opset=opset)
    path = toys.save(folder, model, BODY)
    path.write_text(path.read_text().replace("align = 16", ""))
    return model, Compilation(open_source(read_manifest(path)))


def halved(g, x, **options):
    return g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], **options)


def doubled(g, x, origin, **options):
    return g.op(
        "Resize", halved(g, x), [], DOUBLE, coordinate_transformation_mode=origin, **options
    )


def side(g, x, axis):
    return g.op("Cast", g.op("Gather", g.op("Shape", x), axis), to=onnx.TensorProto.FLOAT)


def resized_past_a_look_alike(g, x):
    """The nearest map of the target's size at the probe has another size elsewhere."""
    small = g.op("Resize", halved(g, x), "", DOUBLE, **FLOORING)
    return g.op("Resize", halved(g, small), "", "", g.op("Shape", x), **FLOORING)


def attended(g, x, **softmax):
    x = g.channels_first(g.attended(g.channels_last(x), 2))
    (node,) = (node for node in g.nodes if node.op_type == "Softmax")
    node.attribute.extend(onnx.helper.make_attribute(*pair) for pair in softmax.items())
    return x


def attended_without_a_norm(g, x, **softmax):
    g.norm = lambda x: x  # LayerNormalization needs opset 17
    return attended(g, x, **softmax)


def with_outputs(g, x, *names):
    g.nodes[-1].output.extend(names)
    return x


def frozen_flag(g, x, value):
    g.constants.append(onnx.numpy_helper.from_array(np.array(value), "flag"))
    return g.op("Dropout", x, 0.5, "flag")


RIGHT = {
    "half-pixel": (13, lambda g, x: doubled(g, x, "half_pixel")),
    "tf-floor": (12, lambda g, x: doubled(g, x, "tf_half_pixel_for_nn", nearest_mode="floor")),
    "look-alike": (13, resized_past_a_look_alike),
    "twice-the-shape": (
        13,
        lambda g, x: g.op(
            "Resize", y := halved(g, x), "", "", g.op("Mul", g.op("Shape", y), [1, 1, 2, 2])
        ),
    ),
    "pool-with-an-empty-last-window": (
        13,
        lambda g, x: g.op("Resize", halved(g, x, ceil_mode=1, pads=[0, 0, 1, 1]), "", DOUBLE),
    ),
    "channel-count": (13, lambda g, x: g.op("Div", x, side(g, x, 1))),
    "stated-default": (15, lambda g, x: g.op("BatchNormalization", x, *NORM, training_mode=0)),
    "idle-dropout": (13, lambda g, x: frozen_flag(g, x, False)),
    "attention": (13, attended_without_a_norm),
    "old-attention": (12, lambda g, x: attended_without_a_norm(g, x, axis=3)),
}


@pytest.mark.parametrize("case", RIGHT)
def test_it_is_right_at_every_size(case, photo, tmp_path):
    model, network = compiled(RIGHT[case][1], RIGHT[case][0], tmp_path)
    bundle = network.bundle(raw_outputs=network.outputs)
    evaluator = _core.Evaluator(_core.Model(bundle, _core.Precision.FP32), 1, None)
    for width, height in ((64, 48), (88, 120), (250, 41)):
        image = photo[:height, :width]
        expected = reference.run_onnx(model.SerializeToString(), toys.normalized(image))["head"]
        (found,) = evaluator.run(to_frame(image), width, height)
        np.testing.assert_allclose(found, expected[0].transpose(1, 2, 0), atol=1e-4)


@pytest.mark.parametrize(
    ("opset", "step", "message"),
    [
        (12, lambda g, x: doubled(g, x, "tf_half_pixel_for_nn"), "Resize.*nearest"),
        (13, lambda g, x: doubled(g, x, "align_corners"), "Resize.*nearest"),
        (18, lambda g, x: doubled(g, x, "half_pixel", axes=[0, 1, 3, 2]), "Resize.*axes="),
        (18, lambda g, x: doubled(g, x, "half_pixel", antialias=1), "Resize.*antialias=1"),
        (
            13,
            lambda g, x: g.op("Resize", x, "", "", [1, 18, 64, 96], **FLOORING),
            "Resize.*nearest",
        ),
        (13, lambda g, x: g.op("Div", x, side(g, x, 3)), "Div.*depends on the size"),
        (13, lambda g, x: g.op("Clip", x, 0.0, side(g, x, 2)), "Clip.*depends on the size"),
        (
            13,
            lambda g, x: g.op("Add", x, g.op("ConstantOfShape", g.op("Shape", x))),
            "Add.*depends",
        ),
        (13, lambda g, x: g.op("Add", x, g.random.random((64, 96))), "Add.*varies across the map"),
        (13, lambda g, x: g.op("Slice", x, [0], [1000], [3]), "Slice.*part of a map"),
        (13, lambda g, x: g.op("Reshape", x, [1, 18, -1, 96]), "Conv.*reshaped"),
        (15, lambda g, x: g.op("BatchNormalization", x, *NORM, training_mode=1), "Batch.*training"),
        (
            13,
            lambda g, x: with_outputs(g, g.op("BatchNormalization", x, *NORM), *"abcd"),
            "Batch.*training",
        ),
        (13, lambda g, x: frozen_flag(g, x, True), "Dropout.*training"),
        (12, attended_without_a_norm, "ReduceL2"),  # its softmax is over axes 1 to 3
        (17, lambda g, x: attended(g, x, axis=2), "ReduceL2"),
        (13, lambda g, x: g.op("Relu", x, threshold=0.5), "Relu.*threshold=0.5"),
        (20, lambda g, x: g.op("Gelu", g.conv(x, 4, (1, 1)), approximate="tanh"), "Gelu.*tanh"),
        (
            13,
            lambda g, x: g.op("Add", x, g.op("RandomNormalLike", np.ones((18, 1, 1)), channels=1)),
            "Random",
        ),
        (13, lambda g, x: g.op("PRelu", x, x), "PRelu.*needs a constant"),
        (13, lambda g, x: g.op("Div", 1.0, x), "Div.*needs a constant"),
    ],
)
def test_it_is_refused(opset, step, message, tmp_path):
    with pytest.raises(es.ModelError, match=f"lacks the operator {message}"):
        compiled(step, opset, tmp_path)


@pytest.mark.parametrize("backend", ["native", "onnxruntime"])
def test_the_last_softmax_has_its_opsets_default_axis(backend, photo, tmp_path):
    def detector(opset):
        model = toys.ssd(opset=opset)
        del model.graph.node[-1].attribute[:]
        return es.Detector(toys.save(tmp_path, model), backend=backend)

    found = detector(13).detect(photo[:96, :96]).confidence
    stated = es.Detector(toys.save(tmp_path, toys.ssd()), backend=backend)
    assert len(found) and np.array_equal(found, stated.detect(photo[:96, :96]).confidence)
    with pytest.raises(es.ModelError, match="one anchor's softmax"):
        detector(12)  # over all the anchors together
