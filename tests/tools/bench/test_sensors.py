import os
import time
from types import SimpleNamespace

import pytest
from boards import CPU, ORIN, PI, PI_FIRMWARE, RAPL, X86, ZONES, make_board, rails
from edgesight.tools.bench import sensors as module
from edgesight.tools.bench.board import describe_machine
from edgesight.tools.bench.results import Reading
from edgesight.tools.bench.sensors import Sensors
from edgesight.tools.doctor import board_findings


@pytest.fixture
def board(tmp_path, monkeypatch):
    return lambda files, firmware=None: Sensors(make_board(tmp_path, files, monkeypatch, firmware))


def advice(sensors):
    return {x.subject: x for x in board_findings(describe_machine(sensors), sensors)}


def test_a_pi_5_is_read_from_its_firmware(board):
    sensors = board(PI, PI_FIRMWARE)
    watts = pytest.approx(0.5 * 3.3 + 4 * 0.75)
    assert sensors.read() == Reading(0, 81.25, 1500, watts, "clock capped, throttled")
    machine = describe_machine(sensors)
    assert (machine.board, machine.cpu) == ("Raspberry Pi 5 Model B Rev 1.0", "Cortex-A76")
    assert machine.throttled_since_boot == "undervoltage, throttled"
    assert "deadbeef" not in str(machine)
    assert "power supply" in advice(sensors)["since boot"].detail
    assert "scaling_governor" in advice(sensors)["governor"].fix


def test_a_pi_4_has_no_power_sensor(board):
    firmware = '[ "$1" = get_throttled ] && echo throttled=0x0 || echo \'error=1 error_msg="no"\''
    assert board(PI, firmware).read() == Reading(0, 81.25, 2400, None, "none")


@pytest.mark.parametrize(("firmware", "fix"), [(None, "apt install"), ("exit 255", "usermod")])
def test_a_pi_without_its_firmware_tool_says_how_to_get_it(board, firmware, fix):
    sensors = board(PI, firmware)
    assert sensors.read() == Reading(0, 81.25, 2400)
    assert fix in advice(sensors)["throttling sensor"].fix


def test_an_orin_counts_its_total_once_and_passes_over_dead_zones(board, tmp_path):
    sensors = board(ORIN)
    assert sensors.read() == Reading(0, 52, 1510.4, 7.5, "none")
    make_board(tmp_path, {"sys/class/thermal/cooling_device0/cur_state": 3})
    assert sensors.read().throttling == "clock capped"
    machine = describe_machine(sensors)
    assert machine.power_mode == "15W" and machine.system.endswith("L4T 36.4.3")
    assert advice(sensors)["power mode"].fix == "sudo nvpmodel -m 2"


def test_rails_are_added_where_none_is_the_total(board):
    listed = ("VDD_GPU_SOC", 2000, 1000), ("VIN_SYS_5V0", 5000, 1000), ("VDDQ_VDD2_1V8AO", 5000, 99)
    assert board(rails(*listed)).read().power_w == 7


def test_x86_energy_wraps_and_leaves_out_parts_and_the_platform(board, tmp_path, monkeypatch):
    clock = iter(range(0, 100, 2))
    fake = SimpleNamespace(**vars(time) | {"perf_counter": lambda: next(clock)})
    monkeypatch.setattr(module, "time", fake)
    sensors = board({name: x for name, x in X86.items() if "throttle" not in name})
    make_board(tmp_path, {f"{RAPL}{x}/energy_uj": 5_000_000 for x in (":0", ":0:0", ":1")})
    assert sensors.read() == Reading(0, 61, None, 3)


def test_x86_throttling_is_what_the_counters_gain(board, tmp_path):
    sensors = board(X86)
    assert sensors.read().throttling == "none"
    make_board(tmp_path, {f"{CPU}/thermal_throttle/core_throttle_count": 8})
    assert sensors.read().throttling == "throttled"


def test_energy_that_only_root_may_read_is_absent(board, monkeypatch):
    def number(path, real=module._number):
        if path.name == "energy_uj":
            raise PermissionError
        return real(path)

    monkeypatch.setattr(module, "_number", number)
    sensors = board(X86)
    assert (sensors.read().power_w, sensors.power_sensor) == (None, None)
    assert advice(sensors)["power sensor"].fix.startswith("sudo ")


def test_a_bare_machine_has_no_readings(board):
    sensors = board({})
    assert (sensors.read(), sensors.found) == (Reading(0), {})


def test_stuck_sensors_are_given_up_on_and_the_rest_are_read(board, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "PATIENCE", 0.3)
    make_board(tmp_path, {f"{ZONES}1/type": "cv1-thermal"})
    os.mkfifo(tmp_path / f"{ZONES}1/temp")
    sensors = board(PI, "exec /bin/sleep 600")
    assert {"cv1-thermal (thermal_zone1)", "vcgencmd"} <= set(sensors.stuck)
    given_up = len(sensors.stuck)
    assert sensors.read() == Reading(0, 81.25, 2400)
    assert len(sensors.stuck) == given_up
    os.close(os.open(tmp_path / f"{ZONES}1/temp", os.O_WRONLY))
