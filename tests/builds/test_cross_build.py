"""What `make cross` builds, run by Debian's own ARM Python under qemu. These need apt's sources.

EDGESIGHT_CROSS lists the machines; the default is aarch64 alone, since each takes minutes.
"""

import json
import os
import re
import shutil
import sys
import zipfile
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import cv2
import edgesight as es
import numpy as np
import pytest
from edgesight.zoo.bundles import cached_bundle
from edgesight.zoo.catalog import find_manifest
from native_builds import ARM, CORES, call_tool, emulator
from support import ROOT, as_rows, assert_same_rows, need

pytestmark = pytest.mark.cross

MACHINES = os.environ.get("EDGESIGHT_CROSS", "aarch64").split()
DEBIAN = {"aarch64": "arm64", "armv7l": "armhf"}
PYTHON = f"python3.{sys.version_info.minor}"
TOY_EAR = ROOT / "tests/formats/bundle-v2.esb"
PROGRAM = """
import json, sys, numpy, edgesight as es
image = numpy.load("image.npy")
report = {"numpy": numpy.__version__, "isas": es.instruction_sets()}
for precision in ("fp32", "int8"):
    faces = es.Detector("nano.esb", precision=precision, threads=2).detect(image)
    report[precision] = {name: column.tolist() for name, column in vars(faces).items()
                         if column is not None}
    ears = es.EarRecognizer(sys.argv[1], precision=precision)
    report["ear " + precision] = ears.embed(image).tolist()
report["embedded"] = len(es.Detector().detect(image))
try:
    es.Detector(open("nano.esb", "rb").read()[:1000])
except es.ModelError as error:
    report["error"] = str(error)
print(json.dumps(report))
"""


@pytest.fixture(scope="module", params=MACHINES)
def cross(request, tmp_path_factory):
    """The wheel and the C package, both unpacked."""
    machine, folder = request.param, tmp_path_factory.mktemp("cross")
    need(shutil.which(ARM[machine][1]), "needs Debian's qemu-user")
    script = ROOT / "toolchains/cross_build.py"
    call_tool(sys.executable, script, machine, "--output", folder, "-DEDGESIGHT_TESTS=ON")
    (wheel,), (package,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    zipfile.ZipFile(wheel).extractall(folder)
    call_tool("tar", "-xf", package, "-C", folder, "--strip-components=1")
    return SimpleNamespace(
        machine=machine,
        folder=folder,
        wheel=wheel,
        build=ROOT / f"build/cross-{machine}-3{sys.version_info.minor}",
        libraries=[next(folder.glob("edgesight/_core*.so")), folder / "lib/libedgesight.so"],
        cores={core: isas for core, (build, isas) in CORES.items() if build == machine},
    )


@pytest.fixture(scope="module")
def debian(cross, tmp_path_factory):
    """Python and numpy for that machine, unpacked. This system's apt state is left alone."""
    need(shutil.which("apt-get"), "needs Debian")
    folder, architecture = tmp_path_factory.mktemp("debian"), DEBIAN[cross.machine]
    (folder / "partial").mkdir()
    (folder / "lists/partial").mkdir(parents=True)
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": os.devnull,
        "Dir::Cache": folder,
        "Dir::Cache::Archives": folder,
        "Debug::NoLocking": "true",
    }
    apt = ["apt-get", "-qy", *(f"-o{name}={value}" for name, value in settings.items())]
    call_tool(*apt, "update")
    call_tool(*apt, "install", "--download-only", "--no-install-recommends", "python3-numpy")
    for package in folder.glob("*.deb"):
        call_tool("dpkg", "-x", package, folder / "root")
    need((folder / "root/usr/bin" / PYTHON).exists(), f"this Debian does not have {PYTHON}")
    return folder / "root"


def test_the_files_are_small(cross):
    python = f"cp3{sys.version_info.minor}"
    assert cross.wheel.name.endswith(f"-{python}-{python}-manylinux_2_27_{cross.machine}.whl")
    assert cross.wheel.stat().st_size < 3_000_000
    assert cross.libraries[1].stat().st_size < 700_000


def test_they_need_only_glibc_2_27_and_suit_large_pages(cross):
    for library in cross.libraries:
        headers = call_tool("readelf", "-dlVW", library)
        needed = set(re.findall(r"\(NEEDED\).*\[(\w+)", headers))
        assert {"libc"} <= needed <= {"libc", "libm", "libpthread", "libdl", "ld"}
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 27
        assert {x.split()[-1] for x in headers.splitlines() if " LOAD " in x} == {"0x4000"}


def test_their_cxx_runtime_is_whole_and_private(cross):
    for library in cross.libraries:
        symbols = call_tool("readelf", "--dyn-syms", "-W", library)
        assert not re.findall(r" (_Z\w+|_Unwind\w+|__cxa_throw)", symbols)


def test_only_the_dot_product_kernels_go_beyond_armv8_0(cross):
    if cross.machine != "aarch64":
        pytest.skip("only 64-bit ARM has such kernels")
    need(shutil.which("llvm-objdump-19"), "needs Debian's llvm-19")

    def unknown_to_cortex_a53(file):
        listing = call_tool("llvm-objdump-19", "-d", "--mcpu=cortex-a53", file)
        return Counter(re.findall(r": (\w{8})\s+<unknown>", listing))

    dispatched = unknown_to_cortex_a53(next(cross.build.glob("**/kernels_neon_dot.dir/**/*.o")))
    assert dispatched
    for library in cross.libraries:
        # libunwind has one `stg`, which only frames compiled with memory tags can reach.
        others = list((unknown_to_cortex_a53(library) - dispatched).elements())
        assert [word[:3] for word in others] in ([], ["d92"])


def test_the_kernels_agree_with_plain_references(cross, debian):
    core, isas = list(cross.cores.items())[-1]
    printed = call_tool(*emulator(cross.machine, core, debian), cross.build / "kernel_tests")
    assert re.findall(r"^ok (\w+) conv$", printed, re.MULTILINE) == isas


def test_gcc_links_the_c_example_to_the_library(cross, debian, photo, tmp_path):
    compiler = f"{ARM[cross.machine][0]}-gcc"
    need(shutil.which(compiler), f"needs {compiler}")
    frame = cv2.cvtColor(cv2.resize(photo, (224, 160)), cv2.COLOR_BGR2YUV_I420)
    frame[160:] = frame[160:].reshape(2, -1).T.reshape(80, 224)  # NV12 interleaves U and V
    frame.tofile(tmp_path / "frame")
    lib, program = cross.folder / "lib", tmp_path / "detect"
    options = (f"-I{cross.folder}/include", f"-L{lib}", f"-Wl,-rpath,{lib}", "-ledgesight")
    call_tool(compiler, ROOT / "examples/detect.c", *options, "-o", program)
    expected = as_rows(es.Detector().detect(frame, "nv12"))[:, :5]
    arguments = (cross.folder / "share/edgesight/nano.esb", tmp_path / "frame", 224, 160)
    for core in cross.cores:
        printed = call_tool(*emulator(cross.machine, core, debian), program, *arguments)
        found = np.loadtxt(printed.splitlines(), ndmin=2) * [1, 1, 1, 1, 100]
        assert_same_rows(found, expected, 0.06)


def test_the_wheel_gives_this_machines_results(cross, debian, photo, tmp_path):
    image = cv2.resize(photo, (224, 160))
    np.save(tmp_path / "image.npy", image)
    (tmp_path / "nano.esb").write_bytes(cached_bundle(find_manifest("nano")))
    system = debian / "usr/lib" / ARM[cross.machine][0]
    variables = f"PYTHONPATH={cross.folder},LD_LIBRARY_PATH={system}/blas:{system}/lapack"
    for core, isas in cross.cores.items():
        qemu = [*emulator(cross.machine, core, debian), "-E", variables]
        python = debian / "usr/bin" / PYTHON
        report = json.loads(call_tool(*qemu, python, "-c", PROGRAM, TOY_EAR, cwd=tmp_path))
        assert (report["numpy"][:5], report["isas"], report["embedded"]) == ("1.24.", isas, 1)
        assert "cut short" in report["error"]
        for precision, least in [("fp32", 0.999999), ("int8", 0.999)]:
            expected = es.Detector(tmp_path / "nano.esb", precision=precision).detect(image)
            found = replace(expected, **{k: np.array(v) for k, v in report[precision].items()})
            assert_same_rows(as_rows(found), as_rows(expected), 0.01)
            embedding = es.EarRecognizer(TOY_EAR, precision=precision).embed(image)
            assert embedding @ report[f"ear {precision}"] > least
