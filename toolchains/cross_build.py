"""Builds the wheel and the C library for another Linux machine, into dist/.

They need only glibc 2.27, and carry their C++ runtime. The wheel is for the version of Python that
runs this. It needs the packages of pyproject.toml's `cross` group; `make cross` installs them.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

import ziglang
from scikit_build_core.build import build_wheel

ROOT = Path(__file__).resolve().parents[1]
GLIBC = "2.27"  # the Jetson Nano's
TRIPLETS = {"aarch64": "aarch64-linux-gnu", "armv7l": "arm-linux-gnueabihf"}


def python_headers(machine: str, folder: Path) -> Path:
    """This Python's headers. Between Linux machines, modules see only the word size differ."""
    own = Path(sysconfig.get_path("include"))
    shutil.copytree(own, folder, dirs_exist_ok=True)
    debians = own.parent / (sysconfig.get_config_var("MULTIARCH") or "") / own.name / "pyconfig.h"
    source = debians if debians.exists() else own / "pyconfig.h"
    config = source.read_text()
    if machine == "armv7l":
        words = "LONG|VOID_P|SIZE_T|UINTPTR_T|PTHREAD_T|TIME_T"
        config = re.sub(rf"(#define (SIZEOF|ALIGNOF)_({words})) 8", r"\1 4", config)
        config = re.sub(r"#define HAVE_\w*UINT128_T 1", "", config)
    (folder / "pyconfig.h").write_text(config)
    shutil.copystat(source, folder / "pyconfig.h")  # so that nothing is compiled twice
    return folder


def c_package(build: Path, archive: Path) -> Path:
    with tempfile.TemporaryDirectory() as temporary, tarfile.open(archive, "w:gz") as files:
        folder = Path(temporary, archive.name.removesuffix(".tar.gz"))
        install = ["cmake", "--install", build, "--component", "Unspecified", "--prefix", folder]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        shutil.copy(ROOT / "LICENSE", folder)
        files.add(folder, folder.name)
    return archive


def cross_build(machine: str, output: Path, defines: list[str]) -> list[Path]:
    python = f"{sys.version_info.major}{sys.version_info.minor}{sys.abiflags}"
    build = ROOT / "build" / f"cross-{machine}-{python}"
    platform = f"manylinux_{GLIBC.replace('.', '_')}_{machine}"
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    defines = [
        f"CMAKE_TOOLCHAIN_FILE={ROOT / 'toolchains/zig.cmake'}",
        f"ZIG={Path(ziglang.__file__).with_name('zig')}",
        f"ZIG_TARGET={TRIPLETS[machine]}.{GLIBC}",
        f"Python_INCLUDE_DIR={python_headers(machine, build / 'python')}",
        f"PYTHON_MODULE_EXTENSION=.cpython-{python}-{TRIPLETS[machine]}.so",
        "PYTHON_MODULE_DEBUG_POSTFIX=",
        "PYTHON_IS_DEBUG=OFF",
        "EDGESIGHT_C_API=ON",
        "EDGESIGHT_LIBRARIES=shared",  # another compiler could not link Zig's static one
        "CMAKE_INSTALL_LIBDIR=lib",
        *defines,
    ]
    settings = {
        "build-dir": str(build),
        "cmake.args": [f"-D{x}" for x in defines],
        "install.strip": "false",  # Zig has done it, and this machine's strip could not
        "wheel.tags": f"cp{python.removesuffix(sys.abiflags)}-cp{python}-{platform}",
    }
    os.chdir(ROOT)
    wheel = output / build_wheel(str(output), settings)
    version = wheel.name.split("-")[1]
    return [wheel, c_package(build, output / f"edgesight-{version}-linux-{machine}.tar.gz")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine", choices=TRIPLETS)
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    parser.add_argument("-D", action="append", default=[], metavar="NAME=VALUE", help="for CMake")
    options = parser.parse_args()
    print(*cross_build(options.machine, options.output.resolve(), options.D), sep="\n")


if __name__ == "__main__":
    main()
