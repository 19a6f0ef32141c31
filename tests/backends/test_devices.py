"""A missing device or package is an error, never a quiet run on something else."""

import os
import sys
from unittest.mock import Mock

import edgesight as es
import onnxruntime
import pytest
import toy_models as toys
from edgesight.media.images import SAMPLE_PHOTO
from support import run_python


@pytest.fixture
def toy(tmp_path):
    return toys.save(tmp_path, toys.ssd())


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_missing_provider_is_an_error(device, toy, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(es.DeviceError, match="onnxruntime-gpu"):
        es.Detector(toy, backend="onnxruntime", device=device)
    with pytest.raises(es.DeviceError, match="needs backend onnxruntime"):
        es.Detector(toy, device=device)


@pytest.mark.parametrize(
    ("device", "asked"),
    [
        ("cuda", ["CUDAExecutionProvider"]),
        ("tensorrt", ["TensorrtExecutionProvider", "CUDAExecutionProvider"]),
    ],
)
def test_a_provider_that_falls_back_to_the_cpu_is_an_error(device, asked, toy, monkeypatch):
    real, requests = onnxruntime.InferenceSession, []

    def without_libraries(model, options, providers, **settings):
        requests.append(providers)
        return real(model, options, ["CPUExecutionProvider"], **settings)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: asked)
    monkeypatch.setattr(onnxruntime, "InferenceSession", without_libraries)
    with pytest.raises(es.DeviceError, match=f"could not start {asked[0]}"):
        es.Detector(toy, backend="onnxruntime", device=device)
    assert requests == [asked]


def test_a_package_that_fails_on_import_spoils_nothing_else(toy, tmp_path, monkeypatch, photo):
    (tmp_path / "onnxruntime.py").write_text("raise AttributeError('_ARRAY_API not found')")
    monkeypatch.delitem(sys.modules, "onnxruntime")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(es.DeviceError, match=r"_ARRAY_API not found.*\[onnxruntime\]"):
        es.Detector(toy, backend="onnxruntime")
    assert len(es.Detector(toy).detect(photo)) > 0


def test_telemetry_is_off_before_onnxruntime_is_imported(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    (tmp_path / "onnxruntime.py").write_text(
        "import os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    code = "from edgesight.backends.onnxruntime import import_onnxruntime as go; go()"
    assert run_python(code, cwd=tmp_path) == "1\n"


def test_an_instruction_set_that_cannot_run_is_an_error(toy, monkeypatch):
    monkeypatch.setenv("EDGESIGHT_ISA", "sve9")
    with pytest.raises(es.DeviceError, match=r"sve9.*portable"):
        es.Detector(toy)


def test_a_failed_run_never_moves_to_another_provider(toy, monkeypatch, photo):
    """Releases before 1.23 ignore the argument that says so."""
    real, sessions = onnxruntime.InferenceSession, []

    def older(model, options, providers, **ignored):
        sessions.append(real(model, options, providers))
        return sessions[-1]

    def fail(*arguments):
        raise onnxruntime.capi._pybind_state.EPFail("the device is gone")

    monkeypatch.setattr(onnxruntime, "InferenceSession", older)
    detector = es.Detector(toy, backend="onnxruntime")
    sessions[0]._sess = Mock(wraps=sessions[0]._sess, run=fail)
    with pytest.raises(es.ModelError, match="the device is gone"):
        detector.detect(photo)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.parametrize("use", ["print(found() == before != [])", "print(True)"])
def test_onnxruntimes_threads_survive_fork(use):
    code = f"""
import gc, os, signal, sys, edgesight as es
detector = es.Detector(backend="onnxruntime", threads=3)
found = lambda: detector.detect(sys.argv[1]).xyxy.tolist()
before = found()
if os.fork() == 0:
    signal.alarm(60)
    {use}
    del detector
    gc.collect()
else:
    print(os.wait()[1])
"""
    assert run_python(code, SAMPLE_PHOTO).split() == ["True", "0"]
