import json
import os
from functools import cache

import edgesight as es
import numpy as np
import pytest
from click.testing import CliRunner
from edgesight.cli import main
from edgesight.media.images import SAMPLE_PHOTO, read_image
from support import need, shared_folder

# Test modules import onnxruntime while they are collected, before any fixture runs.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps the tests away from the user's cache and added models."""
    os.environ["EDGESIGHT_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def weights():
    return shared_folder("EDGESIGHT_MODELS")


@pytest.fixture(scope="session")
def data():
    return shared_folder("EDGESIGHT_DATA")


@pytest.fixture(scope="session")
def load():
    @cache
    def load(model=None, **options):
        if model not in (None, "nano"):
            shared_folder("EDGESIGHT_MODELS")
        return es.Detector(model, **options)

    return load


@pytest.fixture(scope="session")
def nano():
    return es.Detector()


@pytest.fixture(scope="session")
def detector(load):
    return load("yunet-s")


@pytest.fixture(scope="session")
def photo():
    """640x480 BGR, with one face 150 pixels wide at support.PHOTO_FACE."""
    import cv2

    enlarged = cv2.resize(read_image(SAMPLE_PHOTO)[..., ::-1], None, fx=1.65, fy=1.65)
    cropped = np.ascontiguousarray(enlarged[:480, 100:740])
    cropped.flags.writeable = False
    return cropped


@pytest.fixture(scope="session")
def crowd(data):
    paths = sorted((data / "wider/WIDER_val/images/12--Group").glob("*.jpg"))
    need(paths, "EDGESIGHT_DATA has no WIDER FACE images")
    return np.ascontiguousarray(read_image(paths[0])[..., ::-1])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.fixture
def report(run):
    def report(*arguments):
        result = run(*arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return report


@pytest.fixture(params=es.instruction_sets())
def isa(request, monkeypatch):
    monkeypatch.setenv("EDGESIGHT_ISA", request.param)
    return request.param
