"""Describes the machine, with nothing that names it or its owner."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

import numpy as np
import psutil

from edgesight._core import instruction_sets
from edgesight.core.workers import usable_cores
from edgesight.tools.bench.results import Machine
from edgesight.tools.bench.sensors import Sensors, read_text

_ARM_CORES = {
    "0xc07": "Cortex-A7",
    "0xd03": "Cortex-A53",
    "0xd05": "Cortex-A55",
    "0xd07": "Cortex-A57",
    "0xd08": "Cortex-A72",
    "0xd0b": "Cortex-A76",
    "0xd0c": "Neoverse N1",
    "0xd41": "Cortex-A78",
    "0xd42": "Cortex-A78AE",
}


def cpu_name(root: Path = Path("/")) -> str:
    cpuinfo = read_text(root / "proc/cpuinfo")
    parts = re.findall(r"(?m)^CPU part\s*: (\w+)", cpuinfo)
    names = [_ARM_CORES.get(part, f"ARM part {part}") for part in parts]
    names = names or re.findall(r"(?m)^model name\s*: (.+)", cpuinfo)
    return " + ".join(dict.fromkeys(names)) or platform.processor() or platform.machine()


def describe_machine(sensors: Sensors) -> Machine:
    root = sensors.root
    governors = root.glob("sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_governor")
    return Machine(
        cpu=cpu_name(root),
        architecture=platform.machine(),
        cores=os.cpu_count() or 1,
        usable_cores=usable_cores(),
        memory_mb=round(psutil.virtual_memory().total / 1e6),
        instruction_sets=instruction_sets(),
        system=_system(root),
        python=platform.python_version(),
        numpy=np.__version__,
        board=read_text(root / "sys/firmware/devicetree/base/model")
        or ("NVIDIA Jetson" if (root / "etc/nv_tegra_release").exists() else None),
        governor=", ".join(sorted(set(map(read_text, governors)) - {""})) or None,
        power_mode=_power_mode(root),
        power_sensor=sensors.power_sensor,
        throttled_since_boot=sensors.throttled_since_boot,
    )


def _system(root: Path) -> str:
    parts = re.findall(r'(?m)^PRETTY_NAME="?([^"\n]+)', read_text(root / "etc/os-release"))
    # A kernel's suffix often names whoever built it.
    parts.append(f"{platform.system()} {re.split(r'[^0-9.]', platform.release())[0]}")
    tegra = read_text(root / "etc/nv_tegra_release")
    if match := re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", tegra):
        parts.append(f"L4T {match[1]}.{match[2]}")
    return ", ".join(parts)


def power_modes(root: Path) -> dict[int, str]:
    """A Jetson's modes. Their numbers differ from board to board."""
    definition = r"(?m)^\s*<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)"
    found = re.findall(definition, read_text(root / "etc/nvpmodel.conf"))
    return {int(number): name for number, name in found}


def _power_mode(root: Path) -> str | None:
    match = re.search(r"pmode:(\d+)", read_text(root / "var/lib/nvpmodel/status"))
    return power_modes(root).get(int(match[1]), f"mode {int(match[1])}") if match else None
