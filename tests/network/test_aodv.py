"""AODV on virtual nodes."""

import pytest
from pytest import approx

from tests.support.harness import decoded, flow, inside, only, rtt

RING = {"nodes": list("abcdef"), "topology": {"ring": list("abcdef")}}


@pytest.mark.parametrize("protocol", ["plain", "scp", "cashnet"])
def test_the_first_packets_wait_for_the_second_ring_and_none_is_lost(hoplab, protocol):
    measure = [rtt(40, "10ms"), flow("tcp", duration="1s"), flow("udp", duration="1s")]
    trial = only(hoplab.run(routing="aodv", protocol=protocol, measure=measure))
    probes, stream, datagrams = trial["measurements"]
    assert (probes["received"], probes["hops"], probes["stretch"]) == (40, 3, 1)
    # A request with a TTL of 1 gets 240 ms, and two relays each hold the next for up to 10 ms.
    # The router's clock counts whole milliseconds.
    assert 239 <= probes["first_reply_ms"] < 400 and probes["rtt_ms"]["min"] < 20
    assert stream["throughput_bps"] > 1e6 and datagrams["loss"] == 0
    routing = trial["routing"]
    assert (routing["converged_ms"], routing["stretch"], routing["route_changes"]) == (None, 1, 0)
    # At least four requests and three replies. Each is an IP packet of 30 to 52 bytes.
    assert 7 <= routing["control_packets"] < 60
    assert 30 < routing["control_bytes"] / routing["control_packets"] < 52
    assert not trial["ledger"] or trial["ledger"]["balanced"]
    assert inside(hoplab.agent("v2").pid, "ip", "route").stdout == ""


def test_warm_routes_spare_the_search(hoplab):
    trial = only(hoplab.run(routing={"type": "aodv", "warm": True}, measure=[rtt(5)]))
    assert trial["measurements"][0]["first_reply_ms"] < 100


def test_it_mends_a_route_and_tshark_decodes_every_message(hoplab, tmp_path):
    events = [{"at": "1s", "cut": ["b", "c"]}]
    cut = flow("timeline", to="c", duration="4s", interval="20ms", events=events)
    routing = {"type": "aodv", "hello": "500ms"}
    run = hoplab.run(**RING, routing=routing, measure=[cut], capture=True)
    [change] = only(run)["measurements"][0]["changes"].values()
    # The last packet from the far side came just before the cut, and two hellos are waited for.
    assert change["hops"] == 4 and change["recovery_ms"] == approx(1100, abs=250)
    there = [each for each in only(run)["topology"]["routes"] if each["from"] == "a"]
    assert [each["route"] for each in there if each["arrives"]] == [list("abc"), list("afedc")]

    captures = hoplab("files", run["id"], "-o", tmp_path).stdout.split()
    fields = ("aodv.type", "aodv.dest_ip", "aodv.orig_ip", "aodv.unreach_dest_ip", "_ws.expert")
    rows = [row for each in captures[:3] for row in decoded(each, "udp.port == 654", *fields)]
    assert {row[:1] for row in rows} == {"1", "2", "3", "4"}
    assert {"1\t198.18.0.3\t198.18.0.1", "2\t198.18.0.3\t198.18.0.1"} <= {row[:23] for row in rows}
    assert any(row.startswith("3\t\t\t198.18.0.3") for row in rows)
    assert not [row for row in rows if "Malformed" in row or "Error" in row]


def test_a_slow_flow_keeps_its_route_beside_a_fast_one(hoplab):
    routing = {"type": "aodv", "hello": "200ms", "route_timeout": "800ms", "warm": True}
    measure = [flow("tcp", to="c", duration="3s"), rtt(15, "200ms", alongside=True)]
    trial = only(hoplab.run(routing=routing, measure=measure))
    assert all(each["arrives"] for each in trial["topology"]["routes"] if each["measurement"] == 1)
    assert trial["measurements"][1]["received"] == 15
