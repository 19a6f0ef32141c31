"""The wheel, installed as a board's owner would. These need a package index."""

import json
import sys
import zipfile

import pytest
from support import ROOT, call, need

pytestmark = pytest.mark.install


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_is_small_and_whole(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    for file in ("models/yunet-s.toml", "models/yunet-s.npz", "_core.pyi", "media/sample.jpg"):
        assert f"edgesight/{file}" in names
    for suffix in ("esb", "md", "npz", "onnx", "toml"):
        assert f"edgesight/models/nano.{suffix}" in names
    assert "edgesight/models/edgeear-earvn.onnx" not in names
    assert wheel.stat().st_size < 2_000_000


@pytest.mark.parametrize(("extra", "backend"), [("", "native"), ("[onnxruntime]", "onnxruntime")])
def test_installing_leaves_numpy_1_24_in_place(extra, backend, wheel, weights, tmp_path):
    need(sys.version_info < (3, 12), "numpy 1.24 ends at Python 3.11")
    programs = tmp_path / "venv/bin"
    call(sys.executable, "-m", "venv", programs.parent)
    call(programs / "pip", "install", "numpy==1.24.2")
    call(programs / "pip", "install", f"{wheel}{extra}")
    assert call(programs / "python", "-c", "import numpy; print(numpy.__version__)") == "1.24.2\n"
    photo = ROOT / "python/edgesight/media/sample.jpg"
    for model in ("nano", "yunet-s", "faceboxes", "retinaface-mnet", "ulfg-slim-320"):
        options = ("--json", "--model", model, "--backend", backend)
        printed = call(programs / "edgesight", "detect", photo, *options, cwd=tmp_path)
        assert len(json.loads(printed)["faces"]) == 1
    options = ("--backend", backend, "--repeats", "1", "--json", "-")
    printed = call(programs / "edgesight", "bench", *options, cwd=tmp_path)
    assert json.loads(printed)["cases"][0]["status"] == "ok"
