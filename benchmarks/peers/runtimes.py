"""The peers, each on one thread and set up as its own documents advise."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import edgesight as es
import numpy as np
import onnx
from edgesight.backends.onnxruntime import import_onnxruntime
from edgesight.compiler.onnx import graphs
from edgesight.zoo.graphs import read_onnx

from benchmarks.peers.pipeline import BaseJob, Job

# A benchmark must not phone home.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["NNCF_CI"] = "1"


class Peer(NamedTuple):
    prepare: Callable[[Any], Any]
    infer: Callable[[Any], Any]
    decode: Callable[[Any], Any]

    def __call__(self, frame: Any) -> Any:
        return self.decode(self.infer(self.prepare(frame)))


class NotApplicableError(Exception):
    """The peer cannot run this model, or cannot on this CPU."""


def _modern_graph(job: BaseJob) -> onnx.ModelProto:
    """Per-channel quantisation needs opset 13."""
    graph = onnx.shape_inference.infer_shapes(job.graph)
    return (
        graph if graphs.opset_of(graph) >= 13 else onnx.version_converter.convert_version(graph, 13)
    )


def onnxruntime(precision: str, job: BaseJob, frames: list[Any], scratch: Path) -> Peer:
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    path = scratch / "onnxruntime.onnx"
    onnx.save(_modern_graph(job) if precision != "fp32" else job.graph, path)
    if precision != "fp32":
        from onnxruntime import quantization

        class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
            feeds = iter([{job.input_name: job.planar(frame)} for frame in frames])

            def get_next(self) -> Any:
                return next(self.feeds, None)

        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        if precision == "int8 dynamic":
            quantization.quantize_dynamic(path, path, ["MatMul"], per_channel=True)
        else:
            quantization.quantize_static(
                path,
                path,
                Samples(),
                op_types_to_quantize=["MatMul", "Gemm"] if precision == "int8 products" else None,
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
            )
    session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return Peer(job.planar, lambda x: session.run(job.outputs, {job.input_name: x}), job.decode)


def openvino(
    precision: str, raw_input: bool, job: BaseJob, frames: list[Any], scratch: Path
) -> Peer:
    """With `raw_input` the runtime converts and normalises the bytes itself."""
    import openvino as ov

    core = ov.Core()
    if precision == "bf16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        raise NotApplicableError("this CPU has no bf16")
    model = core.read_model(job.graph.SerializeToString())
    if precision.startswith("int8"):
        import nncf

        samples = nncf.Dataset([job.planar(frame) for frame in frames])
        options: dict[str, Any] = {}
        if precision == "int8 transformer":
            options["model_type"] = nncf.ModelType.TRANSFORMER
        elif precision == "int8 products":
            others = {op.get_type_name() for op in model.get_ops()} - {"MatMul", "Constant"}
            options["ignored_scope"] = nncf.IgnoredScope(types=sorted(others), validate=False)
        model = nncf.quantize(model, samples, subset_size=len(frames), **options)
    if raw_input:
        steps = ov.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        order = slice(None, None, -1 if job.red_first else 1)
        steps.input().preprocess().convert_element_type(ov.Type.f32)
        if any(job.mean):
            steps.input().preprocess().mean([float(x) for x in job.mean[order]])
        if job.std != [1, 1, 1]:
            steps.input().preprocess().scale([float(x) for x in job.std[order]])
        model = steps.build()
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "ENABLE_CPU_PINNING": False,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    outputs = [request.get_tensor(name).data for name in job.outputs]

    def prepare_bytes(frame: Any) -> Any:
        fitted = job.fitted(frame)
        return (cv2.cvtColor(fitted, cv2.COLOR_BGR2RGB) if job.red_first else fitted)[None]

    def infer(tensor: Any) -> Any:
        request.infer(tensor, share_inputs=True, share_outputs=True)
        return outputs

    return Peer(prepare_bytes if raw_input else job.planar, infer, job.decode)


def face_detector_yn(job: Job, frames: list[Any], scratch: Path) -> Peer:
    model = read_onnx(job.manifest)
    outputs = [output.name for output in model.graph.output]
    if "kps_8" not in outputs:
        raise NotApplicableError("it runs YuNet alone")
    onnx.save(graphs.cut(model, outputs, job.size), scratch / "yn.onnx")
    limits = job.manifest.thresholds
    detector = cv2.FaceDetectorYN.create(
        str(scratch / "yn.onnx"), "", job.frame_size, limits.score, limits.nms
    )

    def corners(faces: Any) -> Any:
        faces = np.empty((0, 4)) if faces is None else faces
        return np.hstack([faces[:, :2], faces[:, :2] + faces[:, 2:4]])

    return Peer(lambda frame: frame, lambda frame: detector.detect(frame)[1], corners)


def ncnn(job: Job, frames: list[Any], scratch: Path) -> Peer:
    import ncnn as runtime
    import pnnx

    onnx.save(onnx.shape_inference.infer_shapes(job.graph), scratch / "net.onnx")
    shape = f"inputshape=[1,3,{job.size[1]},{job.size[0]}]"
    subprocess.run(
        [pnnx.EXEC_PATH, "net.onnx", shape], cwd=scratch, check=True, capture_output=True
    )
    net = runtime.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = 1, False
    net.load_param(str(scratch / "net.ncnn.param"))
    net.load_model(str(scratch / "net.ncnn.bin"))

    def infer(planes: Any) -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", runtime.Mat(planes[0]))
            return [
                np.array(extractor.extract(f"out{i}")[1])[None] for i in range(len(job.outputs))
            ]

    return Peer(job.planar, infer, job.decode)


def litert(job: Job, frames: list[Any], scratch: Path) -> Peer:
    from ai_edge_litert.interpreter import Interpreter

    name = Path(job.manifest.weights.file).stem + "_without_postprocessing.tflite"
    path = Path(os.environ.get("EDGESIGHT_MODELS", ""), name)
    if not path.is_file():
        raise NotApplicableError("it has no published .tflite file in EDGESIGHT_MODELS")
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    outputs = sorted(interpreter.get_output_details(), key=lambda output: output["shape"][-1])
    input_index = interpreter.get_input_details()[0]["index"]
    decoder = job.manifest.decoder
    priors = es.ops.priors(job.size, decoder.strides, decoder.sides or [])

    def prepare(frame: Any) -> Any:
        rgb = cv2.cvtColor(job.fitted(frame), cv2.COLOR_BGR2RGB).astype(np.float32)
        rgb -= job.mean[0]
        rgb *= 1 / job.std[0]
        return rgb[None]

    def infer(tensor: Any) -> Any:
        interpreter.set_tensor(input_index, tensor)
        interpreter.invoke()
        return [interpreter.get_tensor(x["index"]).reshape(len(priors), -1) for x in outputs]

    def decode(results: Any) -> Any:
        passed = np.flatnonzero(results[0][:, 1] > job.manifest.thresholds.score)
        deltas, near = results[1][passed], priors[passed]
        sizes = near[:, 2:] * np.exp(0.2 * deltas[:, 2:])
        corners = near[:, :2] + 0.1 * deltas[:, :2] * near[:, 2:] - sizes / 2
        return job.suppress(corners, sizes, results[0][passed, 1])

    return Peer(prepare, infer, decode)


Start = Callable[[Any, list[Any], Path], Peer]
PEERS: dict[str, Start] = {
    **{f"onnxruntime {x}": partial(onnxruntime, x) for x in ("fp32", "int8")},
    **{f"openvino {x}": partial(openvino, x, False) for x in ("fp32", "bf16", "int8")},
    **{f"openvino {x}, bytes in": partial(openvino, x, True) for x in ("fp32", "bf16", "int8")},
    "opencv FaceDetectorYN": face_detector_yn,
    "ncnn": ncnn,
    "litert": litert,
}
# Networks that are mostly matrix products have more ways to be quantised.
EAR_PEERS: dict[str, Start] = {
    **{name: start for name, start in PEERS.items() if name.startswith(("onnx", "openvino"))},
    **{f"onnxruntime {x}": partial(onnxruntime, x) for x in ("int8 dynamic", "int8 products")},
    **{
        f"openvino {x}, bytes in": partial(openvino, x, True)
        for x in ("int8 transformer", "int8 products")
    },
}
