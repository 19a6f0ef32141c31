"""Builds of the C++ core for other CPUs and under the sanitizers. Each is made once, in build/."""

import os
import platform
import shutil
import sys
from functools import cache, partial
from pathlib import Path

import edgesight as es
from filelock import FileLock
from support import ROOT, call, need

HAS_AVX512 = "avx512" in es.instruction_sets()
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}
# Debian's name for each ARM system, and its emulator.
ARM = {
    "aarch64": ("aarch64-linux-gnu", "qemu-aarch64"),
    "armv7l": ("arm-linux-gnueabihf", "qemu-arm"),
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
} | {
    machine: [f"--toolchain={ROOT}/toolchains/{triplet}.cmake", "-DEDGESIGHT_WERROR=ON"]
    for machine, (triplet, _) in ARM.items()
}
# Each core's build, and the instruction sets that it must find, fastest first.
CORES = {
    "cortex-a7": ("armv7l", ["neon_v7", "portable"]),
    "cortex-a53": ("aarch64", ["neon", "portable"]),
    "cortex-a72": ("aarch64", ["neon", "portable"]),
    "cortex-a76": ("aarch64", ["neon_dot", "neon", "portable"]),
}
TARGETS = {"sanitized": ("sanitized", es.instruction_sets())}
TARGETS |= {core: x for core, x in CORES.items() if x[0] != platform.machine()}
if "avx2" in es.instruction_sets() and not HAS_AVX512:
    TARGETS["emulated-avx512"] = ("emulated-avx512", ["avx512", "avx2", "portable"])

call_tool = partial(call, env=ENVIRONMENT)


@cache
def built(build, *programs):
    """The build's folder, with these of its targets made, or else all."""
    if build in ARM:
        triplet, qemu = ARM[build]
        tools = shutil.which(f"{triplet}-g++") and shutil.which(qemu)
        need(tools, f"needs Debian's g++-{triplet} and qemu-user")
    if build == "emulated-avx512":
        need(Path("/usr/include/simde").is_dir(), "needs Debian's libsimde-dev")
    folder = ROOT / "build" / build
    options = "-GNinja", "-DEDGESIGHT_TESTS=ON", *BUILDS[build]
    with FileLock(folder / "tests.lock"):  # test files run side by side
        call_tool("cmake", "-S", ROOT, "-B", folder, *options)
        call_tool("cmake", "--build", folder, "--target", *(programs or ["all"]))
    return folder


def emulator(machine, cpu, root=None):
    triplet, qemu = ARM[machine]
    return [qemu, "-L", root or f"/usr/{triplet}", "-cpu", cpu]


def run_on(target, program, *arguments):
    build = TARGETS[target][0]
    qemu = emulator(build, target) if build in ARM else []
    return call_tool(*qemu, built(build, program) / program, *arguments)
