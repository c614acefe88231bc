"""A user's protocol that chooses next hops, sends messages, sets timers and overhears."""

import pytest

from tests.support.harness import ROOT, only, rtt

EXAMPLE = (ROOT / "experiments/programs/watchdog.py").read_text()
PAIR = {"nodes": ["a", "d"], "topology": {"chain": ["a", "d"]}}


def python(text):
    return ["python3", "-c", text]


def command(*run):
    return {"type": "command", "role": "a", "run": list(run)}


def test_the_watchdog_finds_a_dropping_relay_and_routes_round_it(hoplab):
    ring = ["a", "b", "m", "d", "x", "y", "z"]
    watchdog = {"type": "program", "run": python(EXAMPLE), "trailer": 8}
    trial = only(
        hoplab.run(
            nodes=ring,
            topology={"ring": ring},
            medium={"overhear": True},
            protocol=watchdog | {"events": ["start", "overhear"]},
            misbehave={"m": {"drop": "100%"}},
            measure=[rtt(40, "30ms", timeout="300ms")],
        )
    )
    [probes] = trial["measurements"]
    # Five must be lost before it is named, and some more are under way by then.
    assert 25 <= probes["received"] <= 35
    there = [each["route"] for each in trial["topology"]["routes"] if each["from"] == "a"]
    assert there[0] == list("abmd") and there[-1] == list("azyxd")
    assert trial["nodes"]["z"]["timing"]["incoming_message"]["packets"] >= 1


def test_a_next_hop_that_is_no_neighbour_gets_nothing(hoplab):
    skipping = """
import json, sys
for line in sys.stdin:
    event = json.loads(line)
    skips = event["measured"] and event["event"] == "send" and event["next_hop"] == "b"
    print(json.dumps({"next_hop": "d"} if skips else {}), flush=True)
"""
    protocol = {"type": "program", "run": python(skipping)}
    run = hoplab.run(status=1, protocol=protocol, measure=[rtt(5, timeout="100ms")])
    assert only(run)["measurements"][0]["received"] == 0


@pytest.mark.parametrize("more", [{}, {"ip": 6, "protocol": "scp"}])
def test_ping_works_as_a_command(hoplab, more):
    run = hoplab.run(measure=[command("ping", "-c1", "-W5", "$address.d")], **more)
    assert "1 received" in hoplab("logs", run["id"]).stdout


def test_a_broadcast_under_a_signing_protocol_is_refused_with_the_reason(hoplab):
    sender = python("""
import os, socket
out = socket.socket(type=socket.SOCK_DGRAM)
out.bind((os.environ["HOPLAB_ADDRESS"], 0))
out.sendto(b"hello", ("224.0.0.251", 7000))
""")
    run = hoplab.run(status=1, **PAIR, protocol="scp", measure=[command(*sender)])
    assert "a program sent a broadcast or multicast" in run["error"]
    assert hoplab.run(**PAIR, measure=[command(*sender)])["status"] == "succeeded"
