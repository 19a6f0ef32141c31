"""What this device has, what it lacks, and the command that fixes it."""

from __future__ import annotations

import os
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Literal, NamedTuple

from edgesight import __version__
from edgesight._core import Task
from edgesight.backends import BACKENDS
from edgesight.backends.interpreters import runtime_package
from edgesight.core.workers import map_in_order, usable_cores
from edgesight.media.images import SAMPLE_PHOTO
from edgesight.tools.bench.board import describe_machine, power_modes
from edgesight.tools.bench.plan import installed_models, litert_models
from edgesight.tools.bench.results import Machine
from edgesight.tools.bench.sensors import Sensors
from edgesight.zoo.catalog import manifest_paths
from edgesight.zoo.inspection import task_of
from edgesight.zoo.locations import cache_folder

State = Literal["ok", "absent", "advice", "broken"]

PROBE_SECONDS = 120

# Module: what needs it, and the extra that brings it.
_PACKAGES = {
    "onnx": ("compiling and packing models", None),
    "matplotlib": ("plots and HTML reports", "eval"),
    "scipy": ("WIDER FACE's labels", "eval"),
    "cv2": ("video, cameras and training", "video"),
    "torch": ("training", "train"),
}
_IMPORT = "import importlib; print(importlib.import_module(sys.argv[1]).__version__)"
_IMPORT_LITERT = """
from edgesight.backends.interpreters import import_litert
print(import_litert().__package__, "imports; there is no .tflite model here to try it on")
"""
_DETECT = """
import edgesight
detector = edgesight.Detector(sys.argv[1], backend=sys.argv[2], device=sys.argv[3])
if (count := len(detector.detect(sys.argv[4]))) != 1:
    sys.exit(f"{detector.name} finds {count} faces in the sample photo, which has one")
print(f"{detector.name} finds the sample face in {detector.precision} on {detector.isa}")
"""


class Finding(NamedTuple):
    subject: str
    state: State
    detail: str
    fix: str | None = None


def examine(sensors: Sensors) -> Iterator[Finding]:
    machine = describe_machine(sensors)
    yield from _hardware(machine)
    yield from board_findings(machine, sensors)
    models = installed_models()
    yield from _storage(models)
    detector = next((name for name in models if task_of(name) == Task.BOXES), None)
    if detector:
        tried = dict.fromkeys(BACKENDS, detector)
        tried["litert"] = next(iter(litert_models()), "")
        yield from map_in_order(lambda x: _backend(x, tried[x]), BACKENDS, min(usable_cores(), 2))
        if (sensors.root / "etc/nv_tegra_release").exists():
            yield _gpu(detector)
    else:
        yield Finding("detector", "broken", "none is installed", "edgesight models get --all")
    yield from map(_package, _PACKAGES)


def _pip(*arguments: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *arguments])


def _probe(program: str, *arguments: str) -> tuple[State, str]:
    """In a process of its own, since a package built for another CPU or numpy may crash."""
    code = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}\n{program}"
    command = [sys.executable, "-c", code, *arguments]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return "broken", f"no answer in {PROBE_SECONDS} s"
    if not done.returncode:
        return "ok", done.stdout.strip().rpartition("\n")[2]
    if done.returncode < 0:
        return "broken", f"it crashes with signal {-done.returncode}"
    return "broken", done.stderr.strip().rpartition("\n")[2].removeprefix("edgesight.core.errors.")


def _package(module: str) -> Finding:
    use, extra = _PACKAGES[module]
    state, detail = _probe(_IMPORT, module)
    if state == "ok":
        return Finding(module, state, f"{detail}, for {use}")
    fix = _pip(f"edgesight[{extra}]" if extra else module)
    if detail.endswith(f"No module named '{module}'"):
        return Finding(module, "absent", f"needed for {use}", fix)
    return Finding(module, state, detail, _reinstall(module))


def _reinstall(module: str) -> str:
    """numpy is held, because a board's camera library is built for the one that it has."""
    from importlib.metadata import packages_distributions, version

    return _pip(
        "--upgrade", *packages_distributions().get(module, [module]), f"numpy=={version('numpy')}"
    )


def _backend(backend: str, model: str) -> Finding:
    subject = f"{backend} back end"
    state, detail = _probe(
        _DETECT if model else _IMPORT_LITERT, model, backend, "cpu", str(SAMPLE_PHOTO)
    )
    if state == "ok":
        return Finding(subject, state, detail)
    if "EDGESIGHT_ISA" in detail:
        return Finding(subject, state, detail, "unset EDGESIGHT_ISA")
    if f"[{backend}] extra" not in detail:
        return Finding(subject, state, detail)
    if "No module named" in detail:
        return Finding(subject, "absent", "not installed", _pip(f"edgesight[{backend}]"))
    return Finding(
        subject, state, detail, _reinstall(runtime_package() if backend == "litert" else backend)
    )


def _gpu(model: str) -> Finding:
    state, detail = _probe(_DETECT, model, "onnxruntime", "cuda", str(SAMPLE_PHOTO))
    if state == "ok":
        return Finding("CUDA", state, detail)
    fix = _pip("ONNXRUNTIME_GPU_WHEEL_FOR_THIS_JETPACK", "numpy<2")
    return Finding("CUDA", "absent", detail, fix)


def _hardware(machine: Machine) -> Iterator[Finding]:
    versions = f"{__version__}, Python {machine.python}, numpy {machine.numpy}"
    yield Finding("edgesight", "ok", versions)
    yield Finding("system", "ok", ", ".join(filter(None, (machine.board, machine.system))))
    cores = f"{machine.usable_cores} of {machine.cores} cores usable"
    yield Finding("CPU", "ok", f"{machine.cpu}, {cores}, {machine.memory_mb / 1e3:.1f} GB")
    best, forced = machine.instruction_sets[0], os.environ.get("EDGESIGHT_ISA")
    listed = ", ".join(machine.instruction_sets)
    if forced and forced != best:
        detail = f"{listed}, but EDGESIGHT_ISA asks for {forced}"
        yield Finding("instruction sets", "advice", detail, "unset EDGESIGHT_ISA")
    elif struct.calcsize("P") == 4 and "Cortex-A" in machine.cpu and machine.cpu != "Cortex-A7":
        detail = f"{listed}; a 64-bit system on this board would get the fastest kernels"
        yield Finding("instruction sets", "advice", detail)
    else:
        yield Finding("instruction sets", "ok", listed)


def board_findings(machine: Machine, sensors: Sensors) -> Iterator[Finding]:
    if machine.governor:
        steady = machine.governor == "performance"
        fix = "echo performance | sudo tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor"
        detail = machine.governor + ("" if steady else "; timings vary with the clock")
        yield Finding("governor", "ok" if steady else "advice", detail, None if steady else fix)
    if machine.power_mode:
        unlimited = {x: name for x, name in power_modes(sensors.root).items() if "MAXN" in name}
        if unlimited and "MAXN" not in machine.power_mode:
            number, name = unlimited.popitem()
            detail = f"{machine.power_mode}; {name} is faster"
            yield Finding("power mode", "advice", detail, f"sudo nvpmodel -m {number}")
        else:
            yield Finding("power mode", "ok", machine.power_mode)
    if (flags := machine.throttled_since_boot) not in (None, "none"):
        cure = "a stronger power supply" if "undervoltage" in str(flags) else "better cooling"
        yield Finding("since boot", "advice", f"{flags}; the board needs {cure}")

    for kind in ("temperature", "clock", "throttling", "power"):
        subject = f"{kind} sensor"
        if names := sensors.found.get(kind):
            yield Finding(subject, "ok", ", ".join(names))
        elif kind == "throttling" and "Raspberry Pi" in (machine.board or ""):
            if shutil.which("vcgencmd"):
                detail = "vcgencmd gives no answer; log in again after the fix"
                yield Finding(subject, "absent", detail, 'sudo usermod -aG video "$USER"')
            else:
                fix = "sudo apt install raspi-utils"
                yield Finding(subject, "absent", "vcgencmd is not installed", fix)
        elif kind in sensors.denied:
            fix = shlex.join(["sudo", sys.executable, "-m", "edgesight", "bench"])
            yield Finding(subject, "absent", "only root may read it", fix)
        else:
            yield Finding(subject, "absent", "none was found")
    if sensors.stuck:
        yield Finding("stuck sensors", "advice", ", ".join(dict.fromkeys(sensors.stuck)))


def _storage(models: list[str]) -> Iterator[Finding]:
    if models:
        yield Finding("models", "ok", ", ".join(models))
    if missing := [name for name in manifest_paths() if name not in models]:
        fix = shlex.join(["edgesight", "models", "get", *missing])
        yield Finding("models", "absent", f"missing or damaged: {', '.join(missing)}", fix)
    if (folder := os.environ.get("EDGESIGHT_MODELS")) and not os.path.isdir(folder):  # noqa: PTH112
        yield Finding(
            "EDGESIGHT_MODELS", "advice", f"{folder} is no folder", "unset EDGESIGHT_MODELS"
        )
    cache = cache_folder()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except OSError as error:
        detail = f"{cache}: {error.strerror}, so downloads fail and each start compiles"
        yield Finding("cache", "advice", detail, "export EDGESIGHT_HOME=A_WRITABLE_FOLDER")
    else:
        yield Finding("cache", "ok", str(cache))
