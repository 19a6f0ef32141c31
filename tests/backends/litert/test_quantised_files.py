"""A .tflite file whose input or outputs are integers, against its twin in floats."""

import edgesight as es
import numpy as np
import pytest
from edgesight.backends.interpreters import TfliteNetwork
from support import ROOT, as_rows, assert_same_rows

flatbuffers = pytest.importorskip("flatbuffers")
schema = pytest.importorskip("ai_edge_litert.schema_py_generated")

FLOATS = (ROOT / "tests/formats/export-v1-face.tflite").read_bytes()
PLANES = np.random.default_rng(0).integers(-100, 100, (1, 3, 64, 96)).astype(np.float32) / 128


def with_integers(content, kind, zero, input_scale=None, output_scale=None):
    """Puts a conversion before the input, and after each output."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph, model.signatureDefs = model.subgraphs[0], []

    def convert(index, scale, code):
        original, twin = graph.tensors[index], schema.TensorT()
        twin.shape, twin.shapeSignature = original.shape, original.shapeSignature
        twin.type, twin.quantization = kind, schema.QuantizationParametersT()
        twin.quantization.scale, twin.quantization.zeroPoint = [scale], [zero]
        twin.name, original.name = original.name, original.name + b"_floats"
        graph.tensors.append(twin)
        model.operatorCodes.append(schema.OperatorCodeT())
        model.operatorCodes[-1].builtinCode = model.operatorCodes[-1].deprecatedBuiltinCode = code
        operator, added = schema.OperatorT(), len(graph.tensors) - 1
        operator.opcodeIndex = len(model.operatorCodes) - 1
        if code == schema.BuiltinOperator.QUANTIZE:
            operator.inputs, operator.outputs = [index], [added]
            graph.operators.append(operator)
        else:
            operator.inputs, operator.outputs = [added], [index]
            graph.operators.insert(0, operator)
        return added

    if input_scale:
        graph.inputs = [convert(graph.inputs[0], input_scale, schema.BuiltinOperator.DEQUANTIZE)]
    if output_scale:
        quantize = schema.BuiltinOperator.QUANTIZE
        graph.outputs = [convert(index, output_scale, quantize) for index in graph.outputs]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@pytest.mark.parametrize(
    ("kind", "zero"), [(schema.TensorType.INT8, -3), (schema.TensorType.UINT8, 125)]
)
def test_integers_stand_for_the_same_numbers(kind, zero):
    expected = TfliteNetwork("floats", FLOATS, "cpu", 1)(PLANES)
    step = max(np.abs(x).max() for x in expected) / 120
    integers = with_integers(FLOATS, kind, zero, input_scale=1 / 128, output_scale=step)
    found = TfliteNetwork("integers", integers, "cpu", 1)(PLANES)
    for values, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(values, wanted, atol=0.51 * step)


def test_a_published_detector_with_quantised_outputs_finds_one_face(weights, tmp_path, photo):
    slim = (weights / "version-slim-320_without_postprocessing.tflite").read_bytes()
    (tmp_path / "mine.tflite").write_bytes(
        with_integers(slim, schema.TensorType.INT8, 0, 1 / 127, 1 / 24)
    )
    stated = (ROOT / "models/ulfg-slim-320.toml").read_text()
    head, _, rest = stated.partition("[tflite.weights]")
    outputs = rest[rest.index("[tflite.outputs]") :]
    (tmp_path / "mine.toml").write_text(f'{head}[tflite.weights]\nfile = "mine.tflite"\n{outputs}')
    found, expected = (
        es.Detector(model, backend="litert").detect(photo)
        for model in (tmp_path / "mine.toml", "ulfg-slim-320")
    )
    assert_same_rows(as_rows(found), as_rows(expected), 8)
