"""Runs onnx2tf. It pins all its dependencies, so it may live in an environment of its own."""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from edgesight.backends.onnxruntime import import_onnxruntime
from edgesight.compiler.onnx import graphs
from edgesight.core.errors import DeviceError, ModelError

_OLDEST = (2, 6)  # version 1 needs TensorFlow, and downloads files
_OPSET = 17
_INSTALL = (
    "on Python 3.12 or later it comes with edgesight's [export] extra; on any, with "
    "`uv tool install --python 3.12 onnx2tf`"
)


def find_converter() -> str:
    program = shutil.which("onnx2tf", path=sysconfig.get_path("scripts")) or shutil.which("onnx2tf")
    if not program:
        raise DeviceError(f"exporting needs the program onnx2tf; {_INSTALL}")
    done = _run(program, "--version")
    version = _last_line(done)
    numbers = tuple(int(x) for x in version.split(".")[:2] if x.isdecimal())
    if done.returncode or numbers < _OLDEST:
        raise DeviceError(
            f"exporting needs onnx2tf 2.6 or later, but {program} says {version!r}; {_INSTALL}"
        )
    return program


def convert(program: str, body: onnx.ModelProto, size: tuple[int, int] | None) -> bytes:
    """A float32 .tflite network, for a (width, height) or for any size."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        onnx.save(_prepared(body, size, folder / "folded.onnx"), folder / "network.onnx")
        options = ("--tflite_backend", "flatbuffer_direct", "--not_use_onnxsim", "-v", "error")
        done = _run(program, "-i", "network.onnx", "-o", ".", *options, folder=folder)
        result = folder / "network_float32.tflite"
        if done.returncode or not result.exists():
            raise ModelError(f"onnx2tf cannot convert it: {_last_line(done)}")
        return result.read_bytes()


def _run(*command: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "TQDM_DISABLE": "1"}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
    )


def _last_line(done: subprocess.CompletedProcess[str]) -> str:
    text = (done.returncode and done.stderr.strip()) or done.stdout.strip()
    return text.rpartition("\n")[2] or f"exit status {done.returncode}"


def _prepared(body: onnx.ModelProto, size: tuple[int, int] | None, path: Path) -> onnx.ModelProto:
    """Folds constants and shape arithmetic, which onnx2tf would leave to every frame."""
    outputs = [x.name for x in body.graph.output]
    model = graphs.cut(body, outputs, size)
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    try:
        if graphs.opset_of(model) < _OPSET:
            model = version_converter.convert_version(model, _OPSET)
        runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnx's and onnxruntime's errors share no base class
        raise ModelError(f"its graph cannot be simplified: {error}") from error
    folded = onnx.load(path)
    del folded.opset_import[:]
    folded.opset_import.extend(model.opset_import)
    if size is None:
        _pad_before_pooling(folded.graph)
    return onnx.shape_inference.infer_shapes(graphs.cut(folded, outputs, size), data_prop=True)


def _pad_before_pooling(graph: onnx.GraphProto) -> None:
    """onnx2tf takes an unknown side for 1, and picks a padding that is right for odd sides only."""
    for index, node in reversed(list(enumerate(graph.node))):
        pads = graphs.attributes_of(node).get("pads") if node.op_type == "MaxPool" else None
        if pads and any(pads):
            padded = f"{node.output[0]} padded"
            constants: dict[str, Any] = {
                f"{padded} by": np.array([0, 0, *pads[:2], 0, 0, *pads[2:]], np.int64),
                f"{padded} with": np.array(np.finfo(np.float32).min),
            }
            graph.initializer.extend(numpy_helper.from_array(x, y) for y, x in constants.items())
            pad = helper.make_node("Pad", [node.input[0], *constants], [padded])
            node.input[0] = padded
            node.attribute.remove(next(x for x in node.attribute if x.name == "pads"))
            graph.node.insert(index, pad)
