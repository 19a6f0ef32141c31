import json

import numpy as np
import onnx
import onnx.parser
import pytest
import toy_models as toys
from edgesight.compiler.flops.count import Costs
from edgesight.core.errors import ModelError
from edgesight.zoo.graphs import open_costs
from onnx import numpy_helper


def graph(body, image="float[n, 3, h, w]", **weights):
    header = '<ir_version: 9, opset_import: ["" : 20, "acme" : 1]>'
    model = onnx.parser.parse_model(f"{header} g ({image} x) => (float y) {{{body}}}")
    for name, x in weights.items():
        array = np.ones(x, np.float32) if isinstance(x, tuple) else np.array(x)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


@pytest.mark.parametrize(
    ("name", "macs"),
    [("yunet-n", 407e6), ("yunet-s", 258e6), ("ulfg-slim-320", 81e6), ("ulfg-rfb-320", 100e6)],
)
def test_published_counts(name, macs, weights, report):
    result = report("flops", name)
    assert result["macs"] == pytest.approx(macs, rel=0.01)
    assert result["flops"] == sum(layer["flops"] for layer in result["layers"])
    assert not result["uncounted"]


def test_a_whole_file_adds_only_its_decoder(weights):
    named, whole = (
        open_costs(str(x)).count().totals()
        for x in ("ulfg-slim-320", weights / "version-slim-320.onnx")
    )
    assert 0 < whole.pop("flops") - named.pop("flops") < 200_000
    assert whole == named


def test_a_named_model_is_padded_as_it_runs(tmp_path):
    assert open_costs(str(toys.save(tmp_path, toys.ssd()))).count((1920, 1080)).size == (1920, 1088)


CUBE = 3 * 6 * 8  # the input's elements
NORM = {"g": (3,), "b": (3,), "m": (3,), "v": (3,)}
DOUBLE = {"s": np.float32([1, 1, 2, 2])}


@pytest.mark.parametrize(
    ("body", "weights", "expected"),
    [
        ("Conv(x, k)", {"k": (5, 3, 3, 3)}, (135, 120 * 27, 120 * 53)),
        ("Conv<group=3, strides=[2,2]>(x, k, b)", {"k": (3, 1, 2, 2), "b": (3,)}, (15, 144, 288)),
        ("ConvTranspose<strides=[2,2]>(x, k)", {"k": (3, 2, 2, 2)}, (24, 384 * 3, 384 * 5)),
        ("MatMul(x, k)", {"k": (8, 2)}, (16, 36 * 8, 36 * 15)),
        ("MaxPool<kernel_shape=[3,3]>(x)", {}, (0, 0, 72 * 9)),
        ("GlobalAveragePool(x)", {}, (0, 0, CUBE)),
        ("Relu(x)", {}, (0, 0, 2 * CUBE)),
        ("Sigmoid(x)", {}, (0, 0, 3 * CUBE)),
        ("LpNormalization(x)", {}, (0, 0, 3 * CUBE)),
        ("BatchNormalization(x, g, b, m, v)", NORM, (6, 0, 6 * CUBE)),
        ('Resize<mode="linear">(x, , s)', DOUBLE, (0, 0, 19 * 4 * CUBE)),
        ("Resize(x, , s)", DOUBLE, (0, 0, 0)),
        ('Resize<mode="linear">(x, , , to)', {"to": [1, 3, 12, 16]}, (0, 0, 19 * 4 * CUBE)),
        ("Mul(x, g)", {"g": (3, 1, 1)}, (3, 0, CUBE)),
        ("Mul(x, g)", {"g": ()}, (0, 0, CUBE)),
    ],
)
def test_rules_by_hand(body, weights, expected):
    count = Costs(graph(f"y = {body}", **weights)).count((8, 6))
    assert tuple(count.totals()[key] for key in ("params", "macs", "flops")) == expected
    assert not count.uncounted()


def test_follows_arithmetic_on_shapes_and_counts_shared_weights_once():
    body = """s = Shape<start=2>(x) area = ReduceProd(s) to = Concat<axis=0>(three, area)
        rows = Reshape(x, to) t = Gemm<transA=1>(rows, k) y = Gemm(t, k)"""
    costs = Costs(graph(body, three=[3], k=(3, 3)))
    for width, height in ((8, 6), (50, 7)):
        totals = costs.count((width, height)).totals()
        assert (totals["params"], totals["macs"]) == (9, 2 * 9 * width * height)


def test_like_nodes_do_not_share_answers_when_wired_differently():
    body = "m = GlobalAveragePool(x) square = Mul(m, m) y = Mul(x, square)"
    assert Costs(graph(body)).count((8, 6)).totals()["flops"] == CUBE + 3 + CUBE


def test_quantised_weights_count_as_weights():
    model = graph("k = DequantizeLinear(q, s) y = Conv(x, k)", q=np.ones((2, 3, 1, 1), "i1"), s=())
    model.opset_import[0].version = 11
    totals = Costs(model).count((8, 6)).totals()
    assert (totals["params"], totals["macs"], totals["flops"]) == (6, 96 * 3, 96 * 5)


def test_edgeear_has_its_papers_counts():
    pytest.importorskip("torch")
    from edgesight.tools.train.ear.export import to_onnx
    from edgesight.tools.train.ear.network import EdgeEar

    count = Costs(onnx.load_model_from_string(to_onnx(EdgeEar()))).count()
    assert count.totals()["params"] == 1_983_420
    assert count.totals()["macs"] == pytest.approx(129.03e6, rel=0.01)
    assert not count.uncounted()


def test_channels_may_come_last():
    body = "t = Transpose<perm=[0,3,1,2]>(x) y = Conv(t, k)"
    costs = Costs(graph(body, "float[1, 6, 8, 3]", k=(2, 3, 1, 1)))
    assert (costs.count().size, costs.count((10, 5)).layers[-1].shape) == ((8, 6), (1, 2, 5, 10))


def test_what_has_no_rule_or_no_shape_is_listed(tmp_path, run):
    path = tmp_path / "odd.onnx"
    onnx.save(graph("a = Atan(x) b = Relu(a) c = acme.Relu(b) y = Relu(c)"), path)
    result = json.loads(run("flops", path, "--size", "8x6", "--json").stdout)
    assert result["flops"] == 2 * CUBE
    assert [(x["operator"], x["reason"]) for x in result["uncounted"]] == [
        ("Atan", "no rule"),
        ("acme.Relu", "no rule"),
        ("Relu", "shape unknown"),
    ]
    assert "1 x acme.Relu: no rule" in run("flops", path).stdout


def test_a_size_that_the_graph_cannot_run_at_is_refused():
    costs = Costs(graph("t = Reshape(x, to) y = MatMul(t, k)", to=[1, CUBE], k=(CUBE, 2)))
    assert costs.count((8, 6)).totals()["macs"] == 2 * CUBE
    with pytest.raises(ModelError, match=r"cannot run at 9x6.*Reshape"):
        costs.count((9, 6))


def test_bad_input_is_named(tmp_path, run):
    (tmp_path / "page.onnx").write_text("<html>")
    for arguments, message in (
        ([tmp_path / "page.onnx"], "HTML page"),
        ([tmp_path / "absent.onnx"], "absent.onnx"),
        (["packed.esb"], "only an ONNX graph"),
        (["yunet-s", "--size", "0x4"], "WIDTHxHEIGHT"),
    ):
        result = run("flops", *arguments)
        assert result.exit_code and message in result.stderr and not result.stdout
