"""Builds the C++ core for other CPUs and under the sanitizers, and runs it there."""

import json
import os
import platform
import re
import shutil
import sys
from functools import cache, partial
from pathlib import Path

import cv2
import edgesight as es
import numpy as np
import pytest
from edgesight.zoo.bundles import cached_bundle
from edgesight.zoo.catalog import find_manifest
from support import ROOT, ZOO, assert_same_rows, call, need
from support import as_rows as rows_of

ON_X86 = platform.machine() == "x86_64"
HAS_AVX512 = "avx512" in es.instruction_sets()
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}
BUILDS = {
    "sanitized": [
        "-DCMAKE_BUILD_TYPE=None",
        "-DCMAKE_CXX_FLAGS=-O1 -fsanitize=address,undefined -fno-sanitize-recover=all",
        f"-DEDGESIGHT_AVX512={'ON' if HAS_AVX512 else 'OFF'}",
    ],
    "emulated-avx512": [
        "-DCMAKE_BUILD_TYPE=None",
        "-DCMAKE_CXX_FLAGS=-O1",
        "-DEDGESIGHT_AVX512=EMULATED",
    ],
    "aarch64": [f"--toolchain={ROOT}/toolchains/aarch64-linux-gnu.cmake", "-DEDGESIGHT_WERROR=ON"],
}
# Each target's build, and the instruction sets that it must find, fastest first.
TARGETS = {"sanitized": ("sanitized", es.instruction_sets())}
if ON_X86:
    TARGETS["cortex-a53"] = ("aarch64", ["neon", "portable"])
    TARGETS["cortex-a76"] = ("aarch64", ["neon_dot", "neon", "portable"])
if "avx2" in es.instruction_sets() and not HAS_AVX512:
    TARGETS["emulated-avx512"] = ("emulated-avx512", ["avx512", "avx2", "portable"])


call_tool = partial(call, env=ENVIRONMENT)


@cache
def built(build):
    if build == "aarch64":
        tools = shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")
        need(tools, "needs Debian's g++-aarch64-linux-gnu and qemu-user")
    if build == "emulated-avx512":
        need(Path("/usr/include/simde").is_dir(), "needs Debian's libsimde-dev")
    folder = ROOT / "build" / build
    call_tool("cmake", "-S", ROOT, "-B", folder, "-GNinja", "-DEDGESIGHT_TESTS=ON", *BUILDS[build])
    call_tool("cmake", "--build", folder)
    return folder


def run_on(target, program, *arguments):
    build = TARGETS[target][0]
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", target]
    return call_tool(*(qemu if build == "aarch64" else []), built(build) / program, *arguments)


@pytest.mark.parametrize("target", TARGETS)
def test_kernels_agree_with_plain_references(target):
    passed = re.findall(r"^ok (\w+) conv$", run_on(target, "kernel_tests"), re.MULTILINE)
    assert passed == TARGETS[target][1]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("name", ZOO)
def test_whole_models_give_this_machines_results(name, precision, load, photo, tmp_path):
    image = cv2.resize(photo, (224, 160))
    image.tofile(tmp_path / "image")
    (tmp_path / "model").write_bytes(cached_bundle(find_manifest(name)))
    expected = rows_of(load(name, precision=precision).detect(image))[:, :5]
    checksums = set()
    for target, (_, isas) in TARGETS.items():
        arguments = (tmp_path / "model", precision, 2, tmp_path / "image", 224, 160)
        report = json.loads(run_on(target, "run_bundle", *arguments))
        assert (report["isa"], report["allocations"]) == (isas[0], 0)
        assert_same_rows(np.array(report["faces"]) * [1, 1, 1, 1, 100], expected, 0.01)
        checksums.add(report["outputs"])
    assert precision == "fp32" or len(checksums) == 1


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.999999), ("int8", 0.999)])
def test_an_ear_model_gives_this_machines_embedding(precision, least, photo, tmp_path):
    bundle, image = ROOT / "tests/formats/bundle-v2.esb", cv2.resize(photo, (100, 131))
    image.tofile(tmp_path / "image")
    expected = es.EarRecognizer(bundle, precision=precision).embed(image)
    for target, (_, isas) in TARGETS.items():
        arguments = (bundle, precision, 2, tmp_path / "image", 100, 131)
        report = json.loads(run_on(target, "run_bundle", *arguments))
        assert (report["isa"], report["allocations"]) == (isas[0], 0)
        assert expected @ report["embedding"] > least


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("version", [1, 2])
def test_malformed_bundles_with_good_checksums_do_no_harm(version, precision, photo, tmp_path):
    cv2.resize(photo, (70, 50)).tofile(tmp_path / "image")
    arguments = (
        ROOT / f"tests/formats/bundle-v{version}.esb",
        precision,
        1,
        tmp_path / "image",
        70,
        50,
        3000,
    )
    assert 300 < json.loads(run_on("sanitized", "run_bundle", *arguments))["refused"] < 3000


@pytest.mark.parametrize("target", [name for name in TARGETS if name == "cortex-a53"])
def test_arm_code_suits_old_cores_and_large_pages(target):
    program = built(TARGETS[target][0]) / "run_bundle"
    segments = call_tool("aarch64-linux-gnu-readelf", "-lW", program)
    assert {x.split()[-1] for x in segments.splitlines() if " LOAD " in x} == {"0x4000"}
    functions = call_tool("aarch64-linux-gnu-objdump", "-dC", program).split("\n\n")
    newer = [
        x.split("\n")[0] for x in functions if re.search(r"\t(sdot|ldadd|cas|swp|sqrdmlah)\w*\t", x)
    ]
    # libgcc's __aarch64_ helpers test the CPU before they use an ARMv8.1 atomic.
    assert newer and all("es::neon_dot::" in name or "<__aarch64_" in name for name in newer)
