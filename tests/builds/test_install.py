"""The wheel, the sdist and a Git URL, installed as a user would. These need a package index.

EDGESIGHT_PYTHONS lists other interpreters to install into, separated as in PATH.
"""

import ast
import json
import os
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from edgesight import _core
from support import ROOT, call, need

pytestmark = pytest.mark.install

PYTHONS = os.environ.get("EDGESIGHT_PYTHONS", sys.executable).split(os.pathsep)
PHOTO = ROOT / "python/edgesight/media/sample.jpg"
OLD_NUMPY, NEW_NUMPY = "numpy==1.24.2", "numpy>=2"
PIP = (sys.executable, "-m", "pip")
# With sources and objects always in the same relative places, ccache, if in use, compiles once.
SAME_PLACES = "-Cbuild-dir=build/wheel"


class Environment:
    """A new virtual environment that has one version of numpy. Its commands run in its folder."""

    def __init__(self, python, numpy, folder):
        self.folder, self.programs = folder, folder / "venv/bin"
        self.variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        self.variables |= {"TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder)}
        call(python, "-m", "venv", "--without-pip", self.programs.parent)
        self.pip("install", "--no-compile", numpy)

    def run(self, program, *arguments):
        return call(self.programs / program, *arguments, cwd=self.folder, env=self.variables)

    def pip(self, *arguments):
        python = ("--python", self.programs / "python")
        return call(*PIP, *python, *arguments, cwd=self.folder, env=self.variables)

    def install(self, *arguments):
        """It must leave numpy alone."""
        version = ("python", "-c", "import numpy; print(numpy.__version__)")
        before = self.run(*version)
        self.pip("install", "--no-compile", SAME_PLACES, *arguments)
        assert self.run(*version) == before

    def assert_detects(self, models, backend="native"):
        for model in models:
            options = ("--json", "--model", model, "--backend", backend)
            assert len(json.loads(self.run("edgesight", "detect", PHOTO, *options))["faces"]) == 1


def oldest_numpy(python):
    """numpy 1.24 ends at Python 3.11."""
    minor = int(call(python, "-c", "import sys; print(sys.version_info.minor)"))
    return OLD_NUMPY if minor < 12 else NEW_NUMPY


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(*PIP, "wheel", "--no-deps", SAME_PLACES, "-w", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    call(sys.executable, "-m", "build", "--sdist", "--outdir", folder, ROOT)
    return next(folder.glob("*.tar.gz"))


def test_the_wheel_is_small_and_whole(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    for file in ("models/yunet-s.toml", "models/yunet-s.npz", "py.typed", "media/sample.jpg"):
        assert f"edgesight/{file}" in names
    for suffix in ("esb", "md", "npz", "onnx", "toml"):
        assert f"edgesight/models/nano.{suffix}" in names
    assert {name.split("/")[0].split("-")[0] for name in names} == {"edgesight"}
    assert wheel.stat().st_size < 3_000_000


def test_the_wheel_has_stubs_for_the_whole_extension(wheel):
    stubs = ast.parse(zipfile.ZipFile(wheel).read("edgesight/_core.pyi")).body
    named = {x.target.id if isinstance(x, ast.AnnAssign) else getattr(x, "name", "") for x in stubs}
    assert {name for name in dir(_core) if not name.startswith("_")} <= named


def test_the_only_network_that_is_distributed_is_nano(wheel, sdist):
    """The ear model's weights are for non-commercial use only."""
    with tarfile.open(sdist) as sources:
        paths = map(Path, zipfile.ZipFile(wheel).namelist() + sources.getnames())
    networks = [x for x in paths if x.suffix in (".onnx", ".esb") and "tests" not in x.parts]
    assert {path.stem for path in networks} == {"nano"}


def test_the_wheel_and_its_extras_leave_numpy_1_24_in_place(wheel, weights, tmp_path):
    need(sys.version_info < (3, 12), "numpy 1.24 ends at Python 3.11")
    environment = Environment(sys.executable, OLD_NUMPY, tmp_path)
    for extra, backend in [("", "native"), ("[all]", "onnxruntime")]:
        environment.install(f"{wheel}{extra}")
        models = ("nano", "yunet-s", "faceboxes", "retinaface-mnet", "ulfg-slim-320")
        environment.assert_detects(models, backend)
        options = ("--backend", backend, "--repeats", "1", "--json", "-")
        results = json.loads(environment.run("edgesight", "bench", *options))
        assert results["cases"][0]["status"] == "ok"
    environment.assert_detects(["ulfg-slim-320"], "litert")


def test_the_wheel_detects_and_embeds_with_numpy_alone(wheel, photo, tmp_path):
    environment = Environment(sys.executable, NEW_NUMPY, tmp_path)
    environment.install("--no-deps", wheel)
    photo.tofile(tmp_path / "photo")
    code = """
import sys, numpy, edgesight as es
photo = numpy.fromfile("photo", numpy.uint8).reshape(480, 640, 3)
print(len(es.Detector().detect(photo)), len(es.EarRecognizer(sys.argv[1]).embed(photo)))
"""
    assert environment.run("python", "-c", code, ROOT / "tests/formats/bundle-v2.esb") == "1 24\n"


@pytest.mark.parametrize("python", PYTHONS)
def test_the_sdist_gives_a_wheel_that_installs(python, sdist, weights, tmp_path):
    environment = Environment(python, oldest_numpy(python), tmp_path)
    environment.pip("wheel", "--no-deps", "--no-cache-dir", SAME_PLACES, sdist)
    environment.install(*tmp_path.glob("*.whl"))
    environment.assert_detects(["nano", "yunet-s"])


@pytest.mark.parametrize("python", PYTHONS)
def test_the_last_commit_installs_from_a_git_url(python, weights, tmp_path):
    need((ROOT / ".git").exists(), "needs a clone")
    commit = call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    environment = Environment(python, NEW_NUMPY, tmp_path)
    environment.install(f"git+{ROOT.as_uri()}@{commit}")
    environment.assert_detects(["nano", "yunet-s"])
