"""Experiments over IPv6."""

import pytest

from tests.support.harness import decoded, flow, inside, only, rtt

PRINTS_ITS_PEER = ["sh", "-c", 'echo "$0 $HOPLAB_ADDRESS"', "$address.d"]


@pytest.mark.parametrize(("protocol", "network"), [("plain", "c612"), ("cashnet", "c613")])
def test_every_measurement_and_the_proof_use_ipv6_alone(hoplab, tmp_path, protocol, network):
    together = {"duration": "1s", "alongside": True}
    measure = [
        rtt(5, size=3000),
        flow("udp", duration="1s", dscp=46, rate="50kbit/s"),
        flow("udp", **together, tool="iperf3", rate="50kbit/s"),
        flow("http", size="10kB"),
        {"type": "group_key", "members": ["a", "b", "d"]},
        {"type": "survey", "count": 1},
        {"type": "command", "role": "a", "run": PRINTS_ITS_PEER},
        flow("tcp", duration="1s", tool="agent"),
        flow("tcp", **together, tool="iperf3"),
    ]
    run = hoplab.run(ip=6, protocol=protocol, measure=measure, capture={"roles": "b", "snap": 96})
    probes, own, by_iperf3, *_, stream, second = only(run)["measurements"]
    assert (probes["received"], probes["hops"], own["loss"]) == (5, 3, 0)
    assert by_iperf3["received"] > 90 and stream["throughput_bps"] and second["throughput_bps"]
    said = hoplab("logs", run["id"], "--role=a").stdout
    assert f"2001:2::{network}:4 2001:2::{network}:1" in said
    [capture] = hoplab("files", run["id"], "-o", tmp_path).stdout.split()
    fields = decoded(capture, "frame.number < 3000", "eth.type", "icmpv6.type")
    assert {row.split()[0] for row in fields} == {"0x86dd"}
    assert not any(row.endswith("137") for row in fields), "a relay sent a redirect"

    left = inside(hoplab.agent("v2").pid, "sh", "-c", "ip -6 a show dev radio0; nft list tables")
    assert left.stdout == ""


def test_routes_follow_a_time_line_a_walk_and_babeld_over_ipv6(hoplab):
    ring = {"topology": {"ring": list("abcd")}, "ip": 6}
    cut = flow("timeline", duration="2s", events=[{"at": "1s", "cut": ["a", "d"]}])
    [changes] = only(hoplab.run(**ring, measure=[cut]))["measurements"]
    assert changes["changes"]["1"]["hops"] == 3

    cut["events"][0]["at"] = "200ms"
    [followed] = only(hoplab.run(**ring, measure=[cut]))["measurements"]
    assert followed["delivery_ratio"] > 0.9

    routing = {"type": "babeld", "hello": "100ms"}
    trial = only(hoplab.run(ip=6, routing=routing, protocol="scp", measure=[rtt(5)]))
    assert trial["measurements"][0]["hops"] == 3 and trial["routing"]["converged_ms"] > 0


def test_a_relay_counts_the_longer_header(hoplab):
    run = hoplab.run(ip="$ip", sweep={"ip": [4, 6]}, measure=[rtt(100, "1ms")])
    four, six = (trial["nodes"]["b"] for trial in run["trials"])
    assert six["tx_bytes"] - four["tx_bytes"] == pytest.approx(200 * 20, abs=400)
