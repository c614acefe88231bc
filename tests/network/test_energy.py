"""Meters and conditions, on sysfs trees and stand-in plugs."""

import contextlib
import json
import subprocess
import sys
import threading
import time

import pytest

from tests.support import sensors
from tests.support.busy_host import steady_warnings
from tests.support.harness import BIN, PATH, entering, eventually, rtt
from tests.support.room import Room
from tests.support.sensors import folder, is_measuring, program, rapl_zone, write_tree

pytestmark = pytest.mark.slow

PAIR = {"nodes": {"a": {"name": "laptop"}, "d": {"name": "pi"}}, "topology": {"chain": list("ad")}}
BATTERY, HWMON = "class/power_supply/BAT0", "class/hwmon/hwmon2"
UNPLUGGED = folder(BATTERY, type="Battery", status="Discharging", capacity=80)
MOUSE = folder(
    "class/power_supply/hid", type="Battery", scope="Device", status="Discharging", power_now=9e6
)
INA219 = folder(HWMON, name="ina219", shunt_resistor=10_000, power1_input=25_000_000)
INA3221 = folder(HWMON, name="ina3221", shunt2_resistor=10_000, in2_input=5000, curr2_input=4000)
RAILS = "VDD_CORE_A current(7)=2.00000000A\nVDD_CORE_V volt(15)=0.80000000V\nEXT5V_V volt(24)=5.1V"
WITH_PSYS = rapl_zone("intel-rapl:0", "package-0") | rapl_zone("intel-rapl:1", "psys")
PHONE = {"plugged": "UNPLUGGED", "percentage": 70, "current": -250_000, "voltage": 4000}


def meter_check(root, meter, status=0):
    command = [BIN / "hoplab-agent", "doctor", "--json", f"--meter={meter}", f"--sysfs={root}"]
    done = subprocess.run(command, capture_output=True, env={"PATH": f"{root}/bin:{PATH}"})
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)[-1]["detail"]


@pytest.mark.parametrize(
    ("meter", "files", "expected"),
    [
        (
            "auto",
            UNPLUGGED | MOUSE | folder(BATTERY, power_now=6_500_000),
            "battery: the whole device; 6.50 W",
        ),
        (
            "battery",
            UNPLUGGED | folder(BATTERY, current_now=-500_000, voltage_now=12_000_000),
            "6.00 W",
        ),
        ("INA219", INA219, "10 mΩ; 25.00 W"),
        ("ina219:100", INA219, "100 mΩ; 2.50 W"),
        ("ina226:100", INA219 | folder(HWMON, name="ina226"), "2.50 W"),
        ("ina3221:100:2", INA3221, "channel 2, through 100 mΩ; 2.00 W"),
        ("auto", INA219, "none found"),
        ("auto", program("vcgencmd", RAILS), "1.60 W"),
        ("auto", program("termux-battery-status", json.dumps(PHONE)), "the whole phone; 1.00 W"),
        ("auto", WITH_PSYS, "rapl: package-0,"),
        ("rapl:psys", WITH_PSYS, "rapl: psys,"),
    ],
)
def test_each_source_is_read_in_its_own_units(tmp_path, meter, files, expected):
    assert expected in meter_check(write_tree(tmp_path, files), meter)


@pytest.mark.parametrize(
    ("meter", "files", "why"),
    [
        (
            "battery",
            UNPLUGGED | folder("class/power_supply/AC", type="Mains", online=1),
            "plugged in",
        ),
        (
            "termux",
            program("termux-battery-status", json.dumps(PHONE | {"voltage": None})),
            "no voltage",
        ),
        (
            "termux",
            program("termux-battery-status", json.dumps(PHONE | {"current": 250})),
            "cannot be right",
        ),
        ("termux", {"bin/termux-battery-status": "#!/bin/sh\nexec sleep 60"}, "no answer in 5 s"),
        ("ina219:0", INA219, "milliohms"),
        ("rapl", {}, "no RAPL zone"),
        ("rapl:core", WITH_PSYS, "use rapl, or rapl:psys"),
        ("shelly:a b/c", {}, "HOST or HOST:PORT"),
    ],
)
def test_a_source_that_cannot_be_believed_gives_no_figure(tmp_path, meter, files, why):
    assert why in meter_check(write_tree(tmp_path, files), meter, status=1)


@pytest.mark.parametrize(("kind", "watts"), [("shelly-1", 4.6), ("shelly-2", 4.6), ("tasmota", 5)])
def test_plugs_are_asked_in_their_own_dialect(tmp_path, kind, watts):
    with sensors.plug(kind, lambda: 4.6) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            said = meter_check(tmp_path, f"{kind.partition('-')[0]}:127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
    assert f"{watts:.2f} W" in said


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    with contextlib.closing(Room(tmp_path_factory.mktemp("meters"), ["laptop", "pi"])) as made:
        yield made


def equip(room, name, root, files, meter="auto"):
    env = {"HOPLAB_SYSFS": str(write_tree(root, files)), "PATH": f"{root}/bin:{PATH}"}
    room.enrol(name, f"--meter={meter}", env=env)


def while_measuring(room, change, measure, **more):
    process = room.hoplab.start_run(**PAIR, measure=[measure], energy={"idle": "1s"}, **more)
    eventually(lambda: is_measuring(room.nodes["pi"]))
    time.sleep(0.5)
    change()
    return room.hoplab.result_of(process)


def test_idle_draw_is_subtracted_and_a_counter_may_wrap(room, tmp_path):
    def counters(package, dram, others):
        zones = rapl_zone("intel-rapl:0", "package-0", package, span=10**8)
        zones |= rapl_zone("intel-rapl:0:1", "dram", dram) | rapl_zone(
            "intel-rapl:0:0", "core", others
        )
        return zones | rapl_zone("intel-rapl-mmio:0", "package-0", others)

    equip(room, "laptop", tmp_path, counters(95_000_000, 0, 0))
    command = [*entering(room.nodes["pi"]), sys.executable, sensors.__file__, "8080"]
    plug = room.start(command, stdout=subprocess.PIPE)
    plug.stdout.readline()
    room.enrol("pi", "--meter=shelly:127.0.0.1:8080")
    after = counters(3_000_000, 2_000_000, 7_000_000)
    run = while_measuring(room, lambda: write_tree(tmp_path, after), rtt(50, "100ms"))
    [trial] = run["trials"]
    laptop, pi = (trial["nodes"][role]["energy"] for role in "ad")
    assert (laptop["source"], laptop["joules"]) == ("rapl", 8 + 2)
    assert laptop["joules_per_byte"] == 10 / (2 * 50 * 64)
    seconds = pi["meter"]["seconds"]
    assert (pi["source"], pi["meter"]["idle_watts"]) == ("shelly", pytest.approx(3))
    # The plug is asked once a second, so the first second may still count as idle.
    assert 4 * (seconds - 1.5) < pi["joules"] < 4 * seconds + 1e-6
    assert pi["meter"]["resolution_joules"] == pytest.approx(0.1 * seconds)
    assert trial["energy"]["source"] == "rapl+shelly"
    assert trial["energy"]["joules"] == pytest.approx(10 + pi["joules"])
    warnings = "\n".join(trial["warnings"])
    assert "d has a meter too slow for this trial; measure for 10 s" in warnings
    assert "sources that differ (rapl, shelly)" in warnings and "a has a meter" not in warnings
    assert "Energy is measured" in room.hoplab("show").stdout
    assert "Measured energy" in room.hoplab("show", "--details").stdout

    [lost] = while_measuring(room, plug.kill, rtt(30, "100ms"))["trials"]
    assert lost["nodes"]["d"]["energy"]["joules"] is lost["energy"]["joules"] is None
    assert "the plug at 127.0.0.1:8080" in lost["nodes"]["d"]["energy"]["reason"]

    room.enrol("pi", "--meter=none")
    modelled = room.hoplab.run(**PAIR, measure=[rtt(2)], energy={"idle": "1s"})
    assert modelled["trials"][0]["energy"]["source"] == "model"
    compared = room.hoplab("compare", run["id"], modelled["id"]).stdout
    assert "Energy from rapl+shelly and from model cannot be compared" in compared
    room.hoplab("export", run["id"], "-o", bundle := tmp_path / "metered.hoplab")
    room.hoplab("verify", bundle)


def test_a_trial_records_its_conditions_and_warns_of_those_that_spoil_it(room, tmp_path):
    cpu, firmware = "devices/system/cpu/cpu0", "devices/platform/soc/soc:firmware/get_throttled"
    calm = folder(f"{cpu}/cpufreq", scaling_governor="powersave", scaling_driver="intel_pstate")
    calm |= {
        f"{cpu}/thermal_throttle/core_throttle_count": 7,
        "class/thermal/thermal_zone0/temp": 51_500,
    }
    equip(room, "laptop", tmp_path / "laptop", calm | UNPLUGGED, "none")
    slow = folder(f"{cpu}/cpufreq", scaling_governor="powersave", scaling_driver="cpufreq-dt")
    equip(room, "pi", tmp_path / "pi", slow | {firmware: "10000"})
    overheated = {firmware: "50000", "class/thermal/thermal_zone0/temp": 84_000}
    run = while_measuring(room, lambda: write_tree(tmp_path / "pi", overheated), rtt(15, "100ms"))
    [trial] = run["trials"]
    laptop, pi = (trial["nodes"][role]["conditions"] for role in "ad")
    assert abs(laptop.pop("clock_offset_ms")) <= laptop.pop("clock_within_ms") + 1
    assert laptop == {
        "throttled": False,
        "under_voltage": None,
        "temperature_c": 51.5,
        "governor": "powersave",
        "power_source": "battery",
        "battery_percent": 80,
    }
    assert (pi["throttled"], pi["under_voltage"], pi["power_source"]) == (True, False, None)
    assert steady_warnings(trial) == [
        "d was throttled",
        "d was at 80 °C or more",
        "d is held at its lowest clock by the powersave governor",
    ]
