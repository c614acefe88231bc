"""A gateway with a wired host behind it."""

import pytest
from pytest import approx

from tests.support.harness import flow, inside, only, rtt

BACKBONE = {"gateway": "c", "host": "d"}
HYBRID = {"topology": {"chain": list("abc")}, "backbone": BACKBONE}
FROM_HOST = rtt(5) | {"from": "d", "to": "a"}
STATE = "ip -4 address; ip -4 route; ip -6 route"


@pytest.mark.alone
def test_the_cable_has_its_own_rate_and_delay_and_takes_no_airtime(hoplab):
    cable = BACKBONE | {"rate": "20Mbit/s", "delay": "10ms"}
    both = [rtt(10, "50ms"), flow("udp", rate="15Mbit/s", duration="1s") | {"from": "c"}]
    medium = {"type": "802.11b", "rate": "1Mbit/s"}
    trial = only(hoplab.run(**HYBRID | {"backbone": cable}, medium=medium, measure=both))
    probes, stream = trial["measurements"]
    # Four crossings of the air take 1.3 to 2 ms each.
    assert probes["hops"] == 3 and 25 < probes["rtt_ms"]["min"] < 29
    # 64 bytes of payload take 130 on an Ethernet.
    assert stream["throughput_bps"] == approx(20e6 * 64 / 130, rel=0.05)


@pytest.mark.parametrize(
    "more",
    [
        {"routing": "aodv"},
        {"routing": "aodv", "protocol": "cashnet"},
        {"routing": {"type": "babeld", "hello": "200ms"}, "protocol": "scp", "ip": 6},
        pytest.param({"routing": {"type": "ospf", "hello": "1s"}}, marks=pytest.mark.slow),
        pytest.param({"routing": {"type": "batmand", "hello": "100ms"}}, marks=pytest.mark.slow),
    ],
    ids=lambda more: str(more["routing"])[:16],
)
def test_the_gateway_routes_and_signs_for_the_host(hoplab, more):
    before = [inside(hoplab.agent(name).pid, "sh", "-c", STATE).stdout for name in ("v3", "v4")]
    measure = [rtt(5), FROM_HOST, flow("tcp", duration="1s")]
    trial = only(hoplab.run(**HYBRID, **more, measure=measure))
    there, back, stream = trial["measurements"]
    assert [(each["received"], each["hops"]) for each in (there, back)] == [(5, 3)] * 2
    assert stream["throughput_bps"] > 1e5 and trial["warnings"] == []
    routes = {tuple(each["route"]) for each in trial["topology"]["routes"] if each["arrives"]}
    assert routes == {tuple("abcd"), tuple("dcba")}
    if "protocol" in more:
        packets = {role: node["packets"] for role, node in trial["nodes"].items()}
        assert packets["c"]["signed"] >= 10 and packets["b"]["verified"] >= 20
        assert not (packets["d"] or {}).get("signed") and trial["ledger"]["mismatches"] == []
        assert (trial["ledger"]["accounts"]["c"]["paid"] == 0) == (more["protocol"] == "cashnet")
        assert [node["role"] for node in there["breakdown"]["nodes"]] == list("abccba")
    assert [inside(hoplab.agent(n).pid, "sh", "-c", STATE).stdout for n in ("v3", "v4")] == before


def test_neither_end_has_a_way_out_of_the_machine(hoplab):
    def routes(role):
        return {"type": "command", "role": role, "run": ["sh", "-c", "! ip route get 192.0.2.1"]}

    assert hoplab.run(**HYBRID, measure=[routes("c"), routes("d")])["status"] == "succeeded"
