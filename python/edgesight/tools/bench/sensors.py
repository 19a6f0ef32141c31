"""Temperature, clock, throttling and power, on Raspberry Pi, Jetson and x86 Linux."""

from __future__ import annotations

import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from edgesight.tools.bench.results import Reading
from edgesight.tools.bench.summary import join_flags

PATIENCE = 1.0  # seconds after which a sensor counts as stuck

_PI_FLAGS = ("undervoltage", "clock capped", "throttled", "soft temperature limit")
_CPU_ZONE = re.compile("cpu|soc|pkg|k10temp|coretemp", re.IGNORECASE)


def read_text(path: Path) -> str:
    """Empty where the file is absent or fails."""
    try:
        return path.read_bytes().decode(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def _number(path: Path) -> int:
    return int(path.read_bytes() or b"")


def _vcgencmd(*arguments: str) -> str:
    command = ["vcgencmd", *arguments]
    return subprocess.check_output(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True, timeout=PATIENCE
    )


def _celsius(path: Path) -> float:
    if not -50 < (degrees := _number(path) / 1e3) < 150:  # an offline zone reads -256
        raise ValueError
    return degrees


def _pi_flags(shift: int) -> str:
    bits = int(_vcgencmd("get_throttled").partition("=")[2], 16) >> shift
    return ", ".join(x for bit, x in enumerate(_PI_FLAGS) if bits >> bit & 1) or "none"


def _pi_clock() -> float:
    return int(_vcgencmd("measure_clock", "arm").partition("=")[2]) / 1e6


def _pi_power() -> float:
    values = dict(re.findall(r"(\w+_[AV]) \w+\(\d+\)=([\d.]+)", _vcgencmd("pmic_read_adc")))
    rails = [x[:-1] for x in values if x.endswith("A") and x[:-1] + "V" in values]
    if not rails:
        raise ValueError
    return sum(float(values[x + "A"]) * float(values[x + "V"]) for x in rails)


def _jetson_rails(devices: list[Path]) -> list[tuple[Path, Path]]:
    rails = {}
    for label in (x for device in devices for x in device.glob("in*_label")):
        channel = label.name[2:].partition("_")[0]
        if (current := label.with_name(f"curr{channel}_input")).exists():
            rails[read_text(label)] = label.with_name(f"in{channel}_input"), current
    if "VDD_IN" in rails:
        return [rails["VDD_IN"]]
    # On AGX Orin, the memory rail is a part of VIN_SYS_5V0.
    return [rail for name, rail in rails.items() if name not in ("NC", "VDDQ_VDD2_1V8AO")]


def _jetson_power(rails: list[tuple[Path, Path]]) -> float:
    return sum(_number(volts) * _number(amperes) for volts, amperes in rails) / 1e6


class _Counters:
    """What counters have gained since the last call. The first call gives None."""

    def __init__(self, files: list[Path]) -> None:
        self._files = files
        self._last: tuple[float, list[int]] | None = None

    def _gains(self) -> tuple[float, list[int]] | None:
        now, values = time.perf_counter(), list(map(_number, self._files))
        last, self._last = self._last, (now, values)
        return last and (now - last[0], [a - b for a, b in zip(values, last[1], strict=True)])

    def watts(self) -> float | None:
        if not (gains := self._gains()):
            return None
        ranges = (_number(file.with_name("max_energy_range_uj")) for file in self._files)
        return sum(x % limit for x, limit in zip(gains[1], ranges, strict=True)) / 1e6 / gains[0]

    def throttling(self) -> str:
        gains = self._gains()
        return "throttled" if gains and any(gains[1]) else "none"


def _cooling(states: list[Path]) -> str:
    return "clock capped" if any(map(_number, states)) else "none"


class Sensors:
    """Finds what the board has. A source that gets stuck is given up on."""

    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root
        self.stuck: list[str] = []
        self.denied: set[str] = set()
        # By kind and name. Sources of the same kind come in order of preference.
        self._sources: dict[tuple[str, str], Callable[[], Any]] = {}
        self._find_sources(root / "sys/class", root / "sys/devices/system/cpu")
        self._poll()
        time.sleep(0.01)
        # Of several clocks or power sensors, the first that answers is kept.
        first = self._poll()
        for kind, name in list(self._sources):
            if kind in ("clock", "power") and [name] != list(first.get(kind, ()))[:1]:
                del self._sources[kind, name]
        self._sources.pop(("boot", "vcgencmd"), None)
        self.throttled_since_boot: str | None = first.get("boot", {}).get("vcgencmd")
        self.found = {kind: list(values) for kind, values in first.items()}
        self.power_sensor = next(iter(first.get("power", ())), None)

    def _find_sources(self, classes: Path, cpus: Path) -> None:
        sources = self._sources

        def devices(pattern: str, file: str, names: str) -> list[Path]:
            found = sorted(classes.glob(pattern))
            return [x for x in found if re.search(names, read_text(x / file))]

        for zone in sorted(classes.glob("thermal/thermal_zone*")):
            name = f"{read_text(zone / 'type')} ({zone.name})"
            sources["temperature", name] = partial(_celsius, zone / "temp")
        for chip in devices("hwmon/*", "name", "^(k10temp|coretemp)$"):
            name = f"{read_text(chip / 'name')} ({chip.name})"
            sources["temperature", name] = partial(_celsius, chip / "temp1_input")

        if shutil.which("vcgencmd"):
            sources["boot", "vcgencmd"] = partial(_pi_flags, 16)
            sources["throttling", "vcgencmd"] = partial(_pi_flags, 0)
            sources["clock", "vcgencmd"] = _pi_clock  # sysfs misses the firmware's throttling
            sources["power", "Pi PMIC, without USB and fan"] = _pi_power
        if clocks := list(cpus.glob("cpu[0-9]*/cpufreq/scaling_cur_freq")):
            sources["clock", "cpufreq"] = lambda: max(map(_number, clocks)) / 1e3
        if coolers := devices("thermal/cooling_device*", "type", "cpufreq|cpu-balanced"):
            sources["throttling", "cooling"] = partial(_cooling, [x / "cur_state" for x in coolers])
        if counts := list(cpus.glob("cpu[0-9]*/thermal_throttle/*_throttle_count")):
            sources["throttling", "throttle counters"] = _Counters(counts).throttling

        if rails := _jetson_rails(devices("hwmon/*", "name", "^ina3221$")):
            sources["power", "INA3221, the module"] = partial(_jetson_power, rails)
        # intel-rapl:N:M is a part of intel-rapl:N, and psys holds the packages again.
        domains = classes.glob("powercap/intel-rapl:*")
        packages = [
            x for x in domains if x.name.count(":") == 1 and read_text(x / "name") != "psys"
        ]
        if packages:
            counters = _Counters([x / "energy_uj" for x in packages])
            sources["power", "RAPL, the CPU packages"] = counters.watts

    def _poll(self) -> dict[str, dict[str, Any]]:
        """Each source is read on a thread that can be left behind, as a read may never return."""
        answers: dict[tuple[str, str], Any] = {}

        def ask(key: tuple[str, str], source: Callable[[], Any]) -> None:
            try:
                answers[key] = source()
            except subprocess.TimeoutExpired:
                pass
            except (OSError, ValueError, ZeroDivisionError, subprocess.CalledProcessError) as error:
                if isinstance(error, PermissionError):
                    self.denied.add(key[0])
                answers[key] = None

        threads = [threading.Thread(target=ask, args=x, daemon=True) for x in self._sources.items()]
        for thread in threads:
            thread.start()
        deadline = time.monotonic() + 1.5 * PATIENCE
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        values: dict[str, dict[str, Any]] = {}
        for key in list(self._sources):
            if key not in answers:
                self.stuck.append(key[1])
                del self._sources[key]
            elif answers[key] is not None:
                values.setdefault(key[0], {})[key[1]] = answers[key]
        return values

    def read(self, seconds: float = 0.0) -> Reading:
        """Power from a counter is the mean since the previous call."""
        values = self._poll()
        zones = values.get("temperature", {})
        near_cpu = [degrees for name, degrees in zones.items() if _CPU_ZONE.search(name)]
        return Reading(
            round(seconds, 3),
            max(near_cpu or zones.values(), default=None),
            next(iter(values.get("clock", {}).values()), None),
            next(iter(values.get("power", {}).values()), None),
            join_flags(values.get("throttling", {}).values()),
        )
