"""A missing device or package is an error, never a quiet run on something else."""

import sys

import edgesight as es
import onnxruntime
import pytest
import toy_models as toys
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
