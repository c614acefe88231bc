"""`hoplab selftest` on cabled nodes, each with a fault. `tests/fleet` has it with radios."""

import contextlib
import json
import subprocess
import sys

import pytest

from hoplab.lab.selftest.report import without_addresses
from tests.support import sensors
from tests.support.harness import entering, eventually, inside
from tests.support.room import Room

pytestmark = pytest.mark.slow


def verdicts(report, check):
    own = (finding for finding in report["findings"] if finding["check"] == check)
    return {"+".join(finding["nodes"]): finding["verdict"] for finding in own}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    with contextlib.closing(Room(tmp_path_factory.mktemp("selftest"), list("abc"))) as made:
        for name in made.nodes:
            made.enrol(name)
        yield made


def test_a_firewall_a_stuck_meter_and_a_leftover_are_found_and_remedied(room):
    for name, plug in (("a", "follows"), ("b", "stuck")):
        command = [*entering(room.nodes[name]), sys.executable, sensors.__file__, "8080", plug]
        room.start(command, stdout=subprocess.PIPE).stdout.readline()
        room.enrol(name, "--meter=shelly:127.0.0.1:8080", "--label=owner=private")
    chain = "chain c { type filter hook forward priority 0; policy drop; }"
    inside(room.nodes["c"], "nft", f"table ip wall {{ {chain}; }}")

    process = room.hoplab.start("selftest", "-o", file := room.folder / "report.json")
    assert "relaying" in process.stderr.readline()
    inside(room.nodes["b"], "ip", "address", "add", "10.79.0.9/32", "dev", "wlan0")
    printed = room.hoplab.finish(process, status=1).stdout

    report = json.loads(file.read_text())
    assert verdicts(report, "forwarding") == {"a": "passed", "b": "passed", "c": "failed"}
    assert verdicts(report, "filter") == dict.fromkeys("abc", "passed")
    assert verdicts(report, "meter") == {"a": "passed", "b": "failed", "c": "not tried"}
    assert verdicts(report, "given back") == {"a": "passed", "b": "failed", "c": "passed"}
    assert all(each["remedy"] for each in report["findings"] if each["verdict"] == "failed")
    assert "Run on it: sudo nft insert rule ip wall c" in printed
    secret = room.hoplab.env["HOPLAB_TOKEN"].split(".")[1]
    assert not any(text in file.read_text() for text in (secret, "10.78.", "10.79.", "private"))


def test_two_nodes_test_their_filters_and_one_that_is_offline_fails(room):
    room.enrol("a")
    room.agents["b"].terminate()
    eventually(lambda: room.hoplab.json("nodes")[1]["state"] == "offline")
    report = room.hoplab.json("selftest", "-o", room.folder / "two.json", status=1)
    assert verdicts(report, "filter") == dict.fromkeys("ac", "passed")
    assert verdicts(report, "forwarding") == dict.fromkeys("ac", "not tried")
    assert verdicts(report, "agent") == {"b": "failed"}
    assert 'no node "d" is enrolled' in room.hoplab("selftest", "d", status=2).stderr


def test_addresses_and_networks_names_are_left_out():
    said = "B8:27:EB:00:11:22, fe80::1:2 or 10.0.0.7; the plug at desk.lan; connection 'Home'"
    kept = "ADDRESS, ADDRESS or ADDRESS; the plug at ADDRESS; connection NAME"
    assert without_addresses(f"{said} at 198.18.0.0/15") == f"{kept} at 198.18.0.0/15"
