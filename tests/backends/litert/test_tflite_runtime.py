"""The back end's tests again, on a device that has tflite-runtime and numpy 1.24, and no onnx."""

import os
import shutil
import sys
from pathlib import Path

import edgesight
import pytest
from edgesight import _core
from edgesight.zoo.locations import zoo_folder
from support import ROOT, call, need

pytestmark = pytest.mark.install

PACKAGES = ["tflite-runtime", "pillow", "click", "tqdm", "psutil", "platformdirs", "pytest"]


def test_tflite_runtime_passes_the_same_tests_and_names_numpy_2(weights, tmp_path):
    need(sys.version_info < (3, 12), "tflite-runtime ends at Python 3.11")
    package, python = tmp_path / "site/edgesight", tmp_path / "venv/bin/python"
    shutil.copytree(Path(edgesight.__file__).parent, package)
    shutil.copytree(zoo_folder(), package / "models", dirs_exist_ok=True)
    shutil.copy(_core.__file__, package)
    call(sys.executable, "-m", "venv", "--without-pip", python.parents[1])
    install = (sys.executable, "-m", "pip", "--python", python, "install", "--no-compile")
    call(*install, "numpy==1.24.2", *PACKAGES)
    options = {"cwd": ROOT, "env": os.environ | {"PYTHONPATH": str(package.parent)}}
    printed = call(
        python, "-m", "pytest", "-q", Path(__file__).with_name("test_litert.py"), **options
    )
    assert "skipped" not in printed

    call(*install, "numpy>=2")
    code = "from edgesight.tools import doctor; print(doctor._backend('litert', '')[1:3])"
    assert "broken', \"DeviceError: tflite_runtime was built for numpy 1" in call(
        python, "-c", code, **options
    )
