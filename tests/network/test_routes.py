"""Routes under a daemon are observed, and only impossible ones fail."""

import csv
import sys
from itertools import pairwise

import pytest
from pytest import approx

from tests.support.harness import ROOT, decoded, flow, inside, only, rtt

RING = {"nodes": list("abcde"), "topology": {"ring": list("abcde")}}
# Its arguments are ROLE:TO:VIA, with the last byte of each address.
FIXED = """
ip rule add to 198.18.0.0/16 table 77 priority 70
for each in "$@"; do
    case $each in $HOPLAB_ROLE:*) IFS=: read -r _ to via <<END
$each
END
        ip route add "198.18.0.$to" via "198.18.0.$via" dev "$HOPLAB_INTERFACE" onlink table 77
    esac
done
echo "my table is ready"
exec sleep 999
"""
FLOODING = """
import fcntl, os, select, socket, struct, subprocess
keys = ("MESH_INTERFACE", "ADDRESS", "INTERFACE")
mesh, address, radio = (os.environ[f"HOPLAB_{key}"] for key in keys)
tap = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tap, 0x400454CA, struct.pack("16sH", mesh.encode(), 0x1002))
for words in (f"link set {mesh} mtu 1400 up", f"route add 198.18.0.0/16 dev {mesh} src {address}"):
    subprocess.run(["ip", *words.split()], check=True)
air, seen = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x88B5)), set()
air.bind((radio, 0x88B5))
while True:
    is_own = tap in select.select([tap, air], [], [])[0]
    frame = os.urandom(8) + os.read(tap, 2000) if is_own else air.recv(2000)
    if frame[:8] not in seen:
        seen.add(frame[:8])
        air.sendto(frame, (radio, 0x88B5, 0, 0, bytes([255] * 6)))
        is_own or os.write(tap, frame[8:])
"""


def fixed(*routes, **more):
    return {
        "type": "program",
        "run": ["sh", "-c", FIXED, "fixed", *routes],
        "hello": "100ms",
    } | more


def test_a_daemon_without_a_port_may_take_a_detour_and_use_any_table(hoplab, tmp_path):
    # The long way out, the short way back, and no other route.
    routing = fixed("a:4:2", "b:4:3", "c:4:4", "d:1:5", "e:1:1")
    run = hoplab.run(**RING, routing=routing, measure=[rtt(10)], repeat=2)
    trial = run["trials"][0]
    [probes], found = trial["measurements"], trial["routing"]
    assert (probes["received"], probes["hops"], probes["stretch"]) == (10, 3, 1.5)
    routes = [(each["route"], each["arrives"]) for each in trial["topology"]["routes"]]
    assert routes == [(list("abcd"), True), (list("dea"), True)]
    assert (found["stretch"], found["route_changes"], found["delivery_ratio"]) == (1.25, 0, 1)
    assert (found["control_packets"], found["converged_ms"]) == (0, None)
    assert found["routes_found"] == 5 / 20
    left = inside(hoplab.agent("v1").pid, "sh", "-c", "ip rule; ip route show table all").stdout
    assert "77" not in left

    shown = hoplab("show", run["id"], "--trial=0").stdout
    assert "a > b > c > d" in shown and "3 hops out and 2 back, where 2 would do" in shown
    hoplab("export", run["id"], "--figures", "-o", table := tmp_path / "figures.csv")
    with table.open() as rows:
        exported = {row["figure"]: row["value"] for row in csv.DictReader(rows)}
    assert (exported["routing.stretch"], exported["stretch"]) == ("1.25", "1.5")


def test_a_daemon_of_layer_2_carries_frames_through_its_own_interface(fresh):
    # There, /dev/net/tun is open to all users, as udev has it.
    script = ROOT / "tests/support/ordinary_user.py"
    fresh.prefix = ["unshare", "--mount", sys.executable, script, fresh.folder]
    routing = {"type": "program", "run": ["python3", "-c", FLOODING], "layer": 2, "hello": "100ms"}
    run = fresh.run(routing=routing, medium={"delay": "5ms"}, measure=[rtt(10)], repeat=2)
    for trial in run["trials"]:
        [probes], found = trial["measurements"], trial["routing"]
        assert probes["received"] == 10 and probes["rtt_ms"]["min"] > 6 * 5
        assert (probes["hops"], found["stretch"], found["control_bytes"]) == (None, None, None)
        assert found["delivery_ratio"] == 1 and "layer 2" in found["reasons"][0]


def test_a_daemon_that_ends_is_named_with_its_last_line(hoplab):
    routing = {"type": "program", "run": ["sh", "-c", "echo no such option >&2; exit 3"]}
    run = hoplab.run(status=1, routing=routing, measure=[rtt()])
    assert "sh ended with status 3: no such option" in run["error"]


@pytest.mark.slow
def test_a_daemon_that_finds_no_route_is_named_with_its_last_lines(hoplab):
    run = hoplab.run(status=1, routing=fixed(), measure=[rtt()])
    assert (run["status"], only(run)["topology"]["faults"]) == ("failed", [])
    assert "found no route from a to d" in run["error"] and "my table is ready" in run["error"]


def test_control_packets_are_those_that_a_capture_shows(hoplab, tmp_path):
    routing = {"type": "babeld", "hello": "200ms"}
    cut = flow("timeline", duration="5s", events=[{"at": "1s", "cut": ["a", "e"]}])
    run = hoplab.run(**RING, routing=routing, measure=[cut], capture=True)
    trial = only(run)
    there = [each for each in trial["topology"]["routes"] if each["from"] == "a"]
    taken = ["".join(each["route"]) for each in there if each["arrives"]]
    assert taken[-1] == "abcd" and set(taken) <= {"aed", "abcd"}
    recovered = 1 + trial["measurements"][0]["changes"]["1"]["recovery_ms"] / 1000
    both_ways = max(each["at_s"] for each in trial["topology"]["routes"])
    # babeld may take the long way before the cut. If it does so both ways, nothing is lost.
    assert both_ways == approx(recovered, abs=0.15) or (recovered == 1 and both_ways < 1)
    early = [each for each in trial["topology"]["routes"] if each["at_s"] < 1]
    if any(len(each["route"]) == 4 for each in early):
        assert 1 < trial["routing"]["stretch"] < 1.15
    else:
        assert trial["routing"]["route_changes"] == 2 and trial["routing"]["stretch"] == approx(1)

    sizes, captures = [], hoplab("files", run["id"], "-o", tmp_path).stdout.split()
    probes = decoded(captures[0], "udp.dstport >= 20000 && udp.length == 72", "frame.time_epoch")
    for number, capture in enumerate(sorted(captures), 1):
        own = f"babel && eth.src == 02:68:6c:00:00:0{number} && frame.time_epoch >= {probes[0]}"
        sizes += map(
            int, decoded(capture, f"{own} && frame.time_epoch <= {ended(probes)}", "frame.len")
        )
    assert trial["routing"]["control_packets"] == approx(len(sizes), rel=0.25)
    each = trial["routing"]["control_bytes"] / trial["routing"]["control_packets"]
    assert each == approx(sum(sizes) / len(sizes) - 14, rel=0.05)


def ended(probes):
    """The prober waits a second more for those that were lost."""
    return float(probes[0]) + 6


def test_routes_are_found_under_the_medium(hoplab):
    routing, medium = {"type": "babeld", "hello": "100ms"}, {"delay": "$delay"}
    run = hoplab.run(
        routing=routing, medium=medium, sweep={"delay": ["1ms", "300ms"]}, measure=[rtt(2)]
    )
    near, far = (trial["routing"] for trial in run["trials"])
    assert far["under_medium"] and far["converged_ms"] > 3 * 300 > near["converged_ms"]
    assert far["first_reply_ms"] == approx(1800, rel=0.05)


def test_a_daemons_address_costs_the_next_trial_no_airtime(hoplab):
    sweep = {"routing": ["aodv", "static"]}
    medium, measure = "802.11b", [rtt(2, "500ms")]
    run = hoplab.run(
        routing="$routing", sweep=sweep, medium=medium, measure=measure, repeat=2, seed=1
    )
    trials = sorted(run["trials"], key=lambda trial: trial["position"])
    after = [two for one, two in pairwise(trials) if one["routing"] and not two["routing"]]
    assert {trial["emulation"]["air"][0]["delivered"] for trial in after} == {2 * 6}
