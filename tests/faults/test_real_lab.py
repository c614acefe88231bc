"""Enrolment, leases and restoring, with `hoplab serve` and agents started by hand."""

import contextlib
import json
import signal

import psutil
import pytest

from tests.support.harness import eventually, inside, rtt, wait_for_measurement
from tests.support.room import Room

pytestmark = pytest.mark.slow

PAIR = {"nodes": {"a": {}, "d": {"labels": {"model": "pi4"}}}, "topology": {"chain": ["a", "d"]}}
LEASE = 5


def start_measuring(room, measure):
    process = room.hoplab.start_run(**PAIR, measure=[measure])
    wait_for_measurement(room.nodes["pi"])
    return process


@pytest.fixture
def room(tmp_path):
    with contextlib.closing(Room(tmp_path, ["laptop", "pi"], LEASE)) as made:
        for name in made.nodes:
            made.enrol(name)
        yield made


def test_nodes_enrol_over_tls_run_and_are_left_as_they_were(room):
    before = room.state("pi")
    run = room.hoplab.run(**PAIR, protocol="$p", sweep={"p": ["plain", "scp"]}, measure=[rtt(5)])
    assert {role: node["name"] for role, node in run["nodes"].items()} == {"a": "laptop", "d": "pi"}
    assert run["trials"][0]["nodes"]["d"]["cpu_scope"] == "machine"
    assert room.state("pi") == before
    assert list((room.folder / "pi/spool").iterdir()) == []


@pytest.mark.alone
def test_real_nodes_are_slowed_to_a_profile_and_replay_their_own_roles(room):
    nodes = {"a": {"name": "pi", "emulate": "cashnet-a"}, "d": {}}
    sweep = {"p": ["plain", {"type": "scp", "signature": "rsa-1024"}]}
    settings = {"medium": "802.11b", "protocol": "$p", "sweep": sweep, "measure": [rtt(3, "50ms")]}
    plain, signed = room.hoplab.run(**PAIR | {"nodes": nodes}, **settings)["trials"]
    assert "the medium was not emulated" in plain["warnings"][0]
    assert "real nodes run at their own speed" in plain["warnings"][1]
    assert (plain["emulation"], plain["measurements"][0]["source"]) == (None, "measured")
    assert signed["measurements"][0]["rtt_ms"]["min"] > 36 + 2
    again = room.hoplab.json("replay", "latest")
    assert (again["nodes"]["a"]["name"], again["differences"]) == ("pi", [])


def test_strangers_are_turned_away_on_both_sides(room):
    eventually(lambda: len(room.hoplab.json("nodes")), lambda now: now == 2)
    _, secret, pin = room.token_file.read_text().strip().split(".")
    forged = room.folder / "forged.token"

    forged.write_text(f"hoplab.{'0' * 64}.{pin}")
    assert "no valid enrolment token" in room.agent("x", "--token-file", forged).communicate()[1]
    namesake = room.agent("PI", "--token-file", room.token_file, state="other")
    assert 'another key is enrolled as "PI"' in namesake.communicate()[1]

    forged.write_text(f"hoplab.{secret}.{'0' * 64}")
    assert "no link to" in room.agent("y", "--token-file", forged).stderr.readline()
    assert len(room.hoplab.json("nodes")) == 2
    room.hoplab.env["HOPLAB_TOKEN"] = forged.read_text()
    assert "not the controller that made this token" in room.hoplab("nodes", status=1).stderr
    plain = room.hoplab("nodes", "--controller=http://10.77.0.1:8470", status=2)
    assert "loopback only" in plain.stderr


def test_an_agent_killed_with_its_watchdog_restores_its_node_at_its_next_start(room):
    before = room.state("pi")
    process = start_measuring(room, rtt(50, "100ms"))
    for watchdog in psutil.Process(room.agents["pi"].pid).children():
        watchdog.kill()
    room.agents["pi"].kill()
    room.agents["pi"].wait()
    assert all(now != then for now, then in zip(room.state("pi"), before, strict=True))

    room.agent("pi")
    eventually(lambda: room.state("pi"), lambda now: now == before)
    run = room.hoplab.result_of(process)
    assert "node pi (role d)" in run["retries"][0]["reason"]
    assert run["trials"][0]["measurements"][0]["received"] == 50


def test_a_run_outlasts_a_broken_control_connection(room):
    process = start_measuring(room, rtt(30, "100ms"))
    rule = "type filter hook output priority 0; tcp dport 8470 reject with tcp reset;"
    inside(room.nodes["pi"], "nft", f"table ip cut {{ chain c {{ {rule} }}; }}")
    while "no link to" not in room.agents["pi"].stderr.readline():
        pass
    inside(room.nodes["pi"], "nft", "delete", "table", "ip", "cut")
    assert room.hoplab.result_of(process)["trials"][0]["measurements"][0]["received"] == 30


def test_when_the_controller_dies_leases_lapse_and_the_run_resumes_at_its_return(room):
    before = room.state("laptop")
    process = start_measuring(room, rtt(80, "100ms"))
    room.server.send_signal(signal.SIGKILL)
    eventually(lambda: room.state("laptop"), lambda now: now == before, seconds=2 * LEASE)
    spool = room.folder / "laptop/spool"
    batches = eventually(lambda: list(spool.glob("*.batch")))
    assert json.loads(json.loads(batches[0].read_text())["payload"])["samples"]

    room.serve()
    run = room.hoplab.result_of(process)
    assert run["trials"][0]["measurements"][0]["received"] == 80
    assert "trial 0 was begun again" in run["warnings"][0]
    assert not list(spool.iterdir())


def test_commands_ride_out_a_clean_restart_of_the_controller(room):
    process = start_measuring(room, rtt(30, "100ms"))
    room.server.terminate()
    assert room.server.wait(30) == 0
    listing = room.hoplab.start("nodes", "--json")
    assert "waiting up to" in listing.stderr.readline()
    room.serve()
    assert len(room.hoplab.result_of(listing)) == 2
    assert room.hoplab.result_of(process)["trials"][0]["measurements"][0]["received"] == 30
