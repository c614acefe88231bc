"""The last release's agent and command, with today's controller. `scripts/released` makes them."""

import contextlib
import json
import subprocess
import sys

import pytest

from tests.support.harness import ROOT, flow, inside, rtt
from tests.support.room import Room

pytestmark = pytest.mark.slow

RELEASED = ROOT / "build/released"
NODES = {"a": {"name": "old"}, "b": {"name": "relay"}, "d": {"name": "new"}}
CHAIN = {"nodes": NODES, "topology": {"chain": list("abd")}}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    assert (RELEASED / "commit").exists(), "run scripts/released first"
    with contextlib.closing(Room(tmp_path_factory.mktemp("mixed"), ["old", "relay", "new"])) as it:
        it.enrol("old", program=[RELEASED / "hoplab-agent"])
        it.enrol("relay")
        it.enrol("new")
        yield it


def released_command(room, *arguments):
    env = room.hoplab.env | {"PYTHONPATH": str(RELEASED / "controller/src")}
    start = "import hoplab.cli.app as it; assert 'released' in it.__file__; it.main()"
    command = [*room.hoplab.prefix, sys.executable, "-c", start, *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_its_agent_takes_every_kind_of_flow_beside_todays(room):
    events = [{"at": "1s", "cut": ["b", "d"]}, {"at": "2s", "restore": ["b", "d"]}]
    measure = [
        rtt(),
        flow("tcp", duration="1s"),
        flow("udp", duration="1s", **{"from": "d", "to": "a"}),
        flow("http"),
        flow("call", duration="1s"),
        flow("timeline", duration="3s", events=events),
    ]
    run = room.hoplab.run(**CHAIN, protocol="$p", sweep={"p": ["plain", "scp"]}, measure=measure)
    assert [len(trial["measurements"]) for trial in run["trials"]] == [6, 6]
    _, tcp, udp, *_ = run["trials"][0]["measurements"]
    host = inside(room.nodes["old"], "cat", "/proc/sys/net/ipv4/tcp_congestion_control").stdout
    assert (tcp["tool"], tcp["congestion_control"], udp["tool"]) == (
        "iperf3",
        host.strip(),
        "iperf3",
    )
    room.hoplab("export", "latest", "-o", bundle := room.folder / "mixed.hoplab")
    assert room.hoplab.json("verify", bundle)["recomputed"]
    assert room.hoplab.json("replay", "latest")["status"] == "succeeded"


def test_its_agent_is_shown_as_outdated(room):
    assert [node["name"] for node in room.hoplab.json("nodes") if node["outdated"]] == ["old"]
    assert "old has an outdated agent" in room.hoplab("nodes").stdout


@pytest.mark.parametrize("key", [{"tool": "agent"}, {"congestion": "reno"}, {"streams": 2}])
def test_a_key_that_its_agent_would_ignore_is_refused(room, key):
    file = room.hoplab.write(CHAIN | {"measure": [flow("tcp", **key)]})
    assert "old lacks flows (upgrade its agent)" in room.hoplab("run", file, status=2).stderr


def test_its_command_runs_shows_and_exports_a_bundle(room):
    measure = [rtt(5), flow("tcp", duration="1s"), flow("udp", duration="1s", alongside=True)]
    file = room.hoplab.write(CHAIN | {"measure": measure, "repeat": 2})
    assert "chain: succeeded" in released_command(room, "run", file)
    assert "Mbit/s" in released_command(room, "show", "--trial=1")
    assert json.loads(released_command(room, "show", "--json"))["trials_finished"] == 2
    released_command(room, "export", "latest", "-o", bundle := room.folder / "old.hoplab")
    assert room.hoplab.json("verify", bundle)["recomputed"]
