"""Stand-ins for the files and the firmware tool of real boards."""

ZONES, CPU = "sys/class/thermal/thermal_zone", "sys/devices/system/cpu/cpu0"
INA, RAPL = "sys/class/hwmon/hwmon1", "sys/class/powercap/intel-rapl"

PI = {
    "sys/firmware/devicetree/base/model": "Raspberry Pi 5 Model B Rev 1.0\0",
    "proc/cpuinfo": "CPU part\t: 0xd0b\n" * 4 + "Serial\t\t: 10000000deadbeef\n",
    f"{ZONES}0/type": "cpu-thermal\n",
    f"{ZONES}0/temp": "81250\n",
    f"{CPU}/cpufreq/scaling_governor": "ondemand\n",
    f"{CPU}/cpufreq/scaling_cur_freq": "2400000\n",
}
PI_FIRMWARE = """case "$1" in
get_throttled) echo throttled=0x50006;;
measure_clock) echo 'frequency(0)=1500000000';;
pmic_read_adc) echo '  3V3_SYS_A current(1)=0.50000000A
  VDD_CORE_A current(7)=4.00000000A
  3V3_SYS_V volt(9)=3.30000000V
  VDD_CORE_V volt(15)=0.75000000V
  EXT5V_V volt(24)=5.10000000V';;
esac"""


def rails(*listed):
    files = {f"{INA}/name": "ina3221\n", f"{INA}/in7_label": "sum of shunt voltages\n"}
    for n, (label, millivolts, milliamperes) in enumerate(listed, 1):
        files |= {f"{INA}/in{n}_label": label, f"{INA}/in{n}_input": millivolts}
        files[f"{INA}/curr{n}_input"] = milliamperes
    return files


ORIN = rails(("VDD_IN", 5000, 1500), ("VDD_CPU_GPU_CV", 5000, 400), ("VDD_SOC", 5000, 300)) | {
    "sys/firmware/devicetree/base/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n",
    "var/lib/nvpmodel/status": "pmode:0000 fmode:quiet",
    "etc/nvpmodel.conf": "# < POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=0 NAME=15W >\n"
    "< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n",
    f"{ZONES}0/type": "cpu-thermal",
    f"{ZONES}0/temp": 52000,
    f"{ZONES}1/type": "soc0-thermal",
    f"{ZONES}1/temp": -256000,
    f"{ZONES}2/type": "cv0-thermal",
    f"{ZONES}2/temp/reading_a_folder_fails": "",
    f"{ZONES}3/type": "PMIC-Die",
    f"{ZONES}3/temp": 100000,
    "sys/class/thermal/cooling_device0/type": "cpufreq-cpu0",
    "sys/class/thermal/cooling_device0/cur_state": 0,
    "sys/class/thermal/cooling_device1/type": "pwm-fan",
    "sys/class/thermal/cooling_device1/cur_state": 2,
    f"{CPU}/cpufreq/scaling_cur_freq": 1510400,
}

X86 = {
    "proc/cpuinfo": "model name\t: Intel(R) N100\n",
    f"{CPU}/thermal_throttle/core_throttle_count": 7,
    "sys/class/hwmon/hwmon0/name": "coretemp",
    "sys/class/hwmon/hwmon0/temp1_input": 61000,
}
for domain, name in ((":0", "package-0"), (":0:0", "core"), (":1", "psys")):
    X86 |= {f"{RAPL}{domain}/name": name, f"{RAPL}{domain}/energy_uj": 9_000_000}
    X86[f"{RAPL}{domain}/max_energy_range_uj"] = 10_000_000


def make_board(root, files, monkeypatch=None, firmware=None):
    """With `monkeypatch`, the only vcgencmd to be found is `firmware`."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(content))
    if firmware:
        make_board(root, {"bin/vcgencmd": f"#!/bin/sh\n{firmware}\n"})
        (root / "bin/vcgencmd").chmod(0o755)
    if monkeypatch:
        monkeypatch.setenv("PATH", str(root / "bin"))
    return root
