"""Late is not lost: waits follow from the path."""

import contextlib

import pytest

from tests.support.busy_host import steady_warnings
from tests.support.harness import PAIR, flow, inside, only, rtt
from tests.support.room import Room

approx = pytest.approx


def test_replies_that_take_longer_than_the_usual_timeout_are_waited_for(hoplab):
    measure = [
        rtt(10, "100ms"),
        flow("call", duration="1s", alongside=True),
        {"type": "survey", "count": 3},
    ]
    probes, call, survey = only(hoplab.run(**PAIR, medium={"delay": "1700ms"}, measure=measure))[
        "measurements"
    ]
    assert (probes["loss"], probes["rtt_ms"]["median"]) == (0, approx(3400, rel=0.01))
    assert (call["loss"], call["received"]) == (0, 50)
    assert survey["heard"] == {"a": {"d": 1}, "d": {"a": 1}}


def test_a_timeout_that_the_user_gave_holds_and_the_result_says_what_it_cut_off(hoplab):
    trial = only(
        hoplab.run(**PAIR, medium={"delay": "500ms"}, measure=[rtt(10, "200ms", timeout="500ms")])
    )
    assert trial["measurements"][0]["loss"] == 0.3
    assert "up to 3 replies may still have been under way" in steady_warnings(trial)[0]


def test_recovery_counts_the_probes_in_flight_and_the_proof_needs_no_medium(hoplab):
    events = [{"at": "2s", "cut": ["a", "d"]}]
    measure = [flow("timeline", duration="3s", interval="50ms", events=events)]
    ring = {"nodes": list("abd"), "topology": {"ring": list("abd")}}
    trial = only(hoplab.run(**ring, medium={"delay": "750ms"}, measure=measure))
    [found] = trial["measurements"]
    assert found["changes"]["1"]["recovery_ms"] == approx(1500, abs=150)
    assert found["loss"] == approx(30 / 60, abs=0.05)
    assert trial["topology"]["during"][0]["heard"]["b"] == {"a": 10, "d": 10}


@pytest.mark.slow
def test_a_dialogue_over_a_long_path_repeats_nothing(hoplab):
    measure = [{"type": "key_establishment", "from": "a", "to": "d"}]
    [found] = only(hoplab.run(medium={"delay": "1s"}, measure=measure))["measurements"]
    assert found["retries"] == 0 and found["duration_ms"] > 6000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "medium"),
    [
        ({"type": "scp", "signature": "ml-dsa-44"}, {"rate": "5kbit/s"}),
        ({"type": "scp"}, {"delay": "3s"}),
        ({"type": "cashnet"}, {"delay": "3s"}),
    ],
)
def test_signing_protocols_wait_for_pieces_certificates_and_accounts(hoplab, protocol, medium):
    trial = only(hoplab.run(**PAIR, protocol=protocol, medium=medium, measure=[rtt(2, "10ms")]))
    assert trial["measurements"][0]["loss"] == 0 and trial["ledger"]["balanced"]


@pytest.mark.slow
def test_a_slow_real_link_that_nobody_described_is_proven_and_waited_for(tmp_path):
    with contextlib.closing(Room(tmp_path, ["p1", "p2"])) as room:
        for name, pid in room.nodes.items():
            shaping = "qdisc add dev wlan0 root tbf rate 10kbit burst 1600 limit 30000"
            inside(pid, "tc", *shaping.split())
            room.enrol(name)
        measure = [
            rtt(8, "10ms", size=1000),
            flow("udp", rate="40kbit/s", size=1000, duration="2s"),
        ]
        probes, udp = only(room.hoplab.run(**PAIR, measure=measure))["measurements"]
        # The proof's retries queue behind its first probe. None may count in the measurement.
        signed = only(room.hoplab.run(**PAIR, protocol="scp", measure=[rtt(1)]))
    assert [node["packets"]["signed"] for node in signed["nodes"].values()] == [1, 1]
    # Its frame takes about 0.2 s each way.
    assert signed["measurements"][0]["rtt_ms"]["max"] < 1000
    assert probes["loss"] == 0 and probes["rtt_ms"]["max"] > 5000
    assert udp["loss"] == 0 and 8000 < udp["throughput_bps"] < 12_500
