"""OSPF and batmand. batman-adv needs a kernel module, so the guest tests it."""

import pytest

from tests.support.harness import decoded, flow, inside, only, rtt

RING = {"nodes": list("abcde"), "topology": {"ring": list("abcde")}}
STATE = "ip -4 address; ip rule; ip -4 route show table all; nft list tables; sysctl net.ipv4.conf"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("routing", "more", "dissector"),
    [
        ({"type": "ospf", "hello": "1s"}, {}, "ospf.version == 2"),
        ({"type": "ospf", "hello": "1s"}, {"ip": 6, "protocol": "scp"}, "ospf.version == 3"),
        ({"type": "batmand", "hello": "100ms"}, {}, "bat"),
    ],
    ids=["ospf", "ospf-ipv6-signed", "batmand"],
)
def test_a_daemon_routes_round_a_cut_and_leaves_nothing(hoplab, tmp_path, routing, more, dissector):
    before = inside(hoplab.agent("v1").pid, "sh", "-c", STATE).stdout
    cut = flow("timeline", duration="12s", events=[{"at": "1s", "cut": ["a", "e"]}])
    measure = [rtt(10)] if more else [rtt(10), cut]
    run = hoplab.run(**RING, routing=routing, measure=measure, capture=True, **more)
    trial = only(run)
    probes, found = trial["measurements"][0], trial["routing"]
    assert (probes["received"], probes["hops"], found["routes_found"]) == (10, 2, 1)
    assert found["converged_ms"] > 0
    if not more:
        there = [each for each in trial["topology"]["routes"] if each["from"] == "a"]
        assert [each["route"] for each in there if each["arrives"]][-1] == list("abcd")
        assert trial["measurements"][1]["changes"]["1"]["recovery_ms"] > 100
        assert found["control_packets"] > 50

    capture = hoplab("files", run["id"], "-o", tmp_path).stdout.split()[0]
    assert len(decoded(capture, dissector, "frame.number")) > 10
    assert decoded(capture, f"{dissector} && _ws.malformed", "frame.number") == []
    assert inside(hoplab.agent("v1").pid, "sh", "-c", STATE).stdout == before


@pytest.mark.slow
def test_ospf_sends_only_hellos_while_nothing_changes(hoplab):
    run = hoplab.run(routing={"type": "ospf", "hello": "1s"}, measure=[rtt(11, "1s")])
    found = only(run)["routing"]
    each_second = found["control_packets"] / (8 * found["control_bytes"] / found["control_bps"])
    # Each router greets everyone, and each neighbour by itself.
    assert each_second == pytest.approx(4 + 6, rel=0.25)
