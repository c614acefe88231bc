"""Charging, cheating and overload, between real agents."""

import re

import pytest

from tests.support.harness import flow, rtt

SIGNING = ["scp", "sprite", "cashnet"]


def each(trial, field):
    return [account[field] for account in trial["ledger"]["accounts"].values()]


def swept(hoplab, protocols, **experiment):
    return hoplab.run(protocol="$p", sweep={"p": protocols}, **experiment)["trials"]


def test_ledgers_charge_the_ends_and_reward_the_relays(hoplab):
    protocols = [{"type": "scp", "price": 3}, "sprite", {"type": "cashnet", "ack_every": 3}]
    scp, sprite, cashnet = swept(hoplab, protocols, measure=[rtt(20)])
    assert (each(scp, "paid"), each(scp, "earned")) == ([120, 0, 0, 120], [0, 40, 40, 0])
    assert (each(sprite, "paid"), each(sprite, "earned")) == ([40, 0, 0, 40], [0, 40, 40, 0])
    assert (each(cashnet, "paid"), each(cashnet, "earned")) == ([40, 0, 0, 40], [0, 36, 36, 0])
    assert [node["packets"]["acks_sent"] for node in cashnet["nodes"].values()] == [6, 6, 6, 6]
    assert [trial["ledger"]["provider"] for trial in (scp, sprite, cashnet)] == [160, 0, 8]
    assert re.search(r"scp +-120 +\+40 +\+40 +-120 +\+160 +yes", hoplab("show", "--details").stdout)


def test_ledgers_balance_after_bulk_traffic(hoplab):
    protocols = [*SIGNING, {"type": "scp", "sign_tcp_acks": False, "confirm_every": 100}]
    for trial in swept(hoplab, protocols, measure=[flow("tcp", duration="1s"), flow("http")]):
        assert trial["ledger"]["balanced"], trial["warnings"]
        assert min(each(trial, "packets_rewarded")[1:3]) > 700
    assert trial["nodes"]["d"]["timing"]["outgoing_tcp_ack"]["signature_bytes"] == 0


def test_a_relay_is_not_paid_for_what_it_drops(hoplab):
    for trial in swept(hoplab, SIGNING, measure=[rtt(60)], misbehave={"b": {"drop": "30%"}}):
        [drop], b = trial["cheats"], trial["ledger"]["accounts"]["b"]
        assert drop["injected"]["b"] == 60 - trial["measurements"][0]["received"] > 0
        assert b["packets_rewarded"] == b["forwarded"]
        assert b["forwarded"] == sum(each(trial, "sent")) - drop["injected"]["b"]
        assert trial["ledger"]["balanced"]


def test_with_every_packet_signed_nothing_altered_gets_through(hoplab):
    cheats = dict.fromkeys(("tamper", "replay", "forge", "strip"), 0.1)
    reasons = {"replay": "replayed", "strip": "missing_signature"}
    measure = [rtt(100, timeout="300ms")]
    for trial in swept(hoplab, SIGNING, measure=measure, misbehave={"b": cheats}):
        for result in trial["cheats"]:
            reason = reasons.get(result["cheat"], "bad_signature")
            caught = [result["rejected"].get(role, {}).get(reason, 0) for role in "ac"]
            assert sum(caught) == result["injected"]["b"] > 0
            assert result["delivered"] == {}
        [probes] = trial["measurements"]
        assert (probes["corrupted"], probes["duplicates"], len(trial["cheats"])) == (0, 0, 4)
        assert trial["ledger"]["balanced"]


def test_with_l_2_the_unsigned_altered_packets_show(hoplab):
    protocol, measure = {"type": "scp", "sign_every": 2}, [rtt(100), flow("http", size="100kB")]
    run = hoplab.run(protocol=protocol, measure=measure, misbehave={"c": {"tamper": 0.2}}, seed=1)
    [trial] = run["trials"]
    [tamper], (probes, download) = trial["cheats"], trial["measurements"]
    assert set(tamper["delivered"]) == {"a", "d"} and set(tamper["rejected"]) == {"b", "d"}
    assert probes["corrupted"] > 0 and download["corrupted_bytes"] > 0
    assert "got through" in hoplab("show").stdout
    assert "GOT THROUGH" in hoplab("show", "--details").stdout


def test_cashnet_renews_certificates_and_buys_credit_in_mid_flow(hoplab):
    protocol = {"type": "cashnet", "certificate_lifetime": "2s", "credit": 10, "refill": 25}
    [trial] = hoplab.run(protocol=protocol, measure=[rtt(50, "100ms")])["trials"]
    assert trial["measurements"][0]["received"] == 50
    wallets = each(trial, "wallet")
    assert [wallet["bought"] for wallet in wallets] == [100, 0, 0, 100]
    assert wallets[1]["visits"] >= 2 and trial["ledger"]["balanced"]


def test_cashnet_refuses_without_credit(hoplab):
    protocol = {"type": "cashnet", "credit": 10, "gateway": "D"}
    [trial] = hoplab.run(protocol=protocol, measure=[rtt(8, "100ms", timeout="300ms")])["trials"]
    assert trial["nodes"]["a"]["packets"]["rejected_by_reason"] == {"no_credit": 3}
    assert each(trial, "paid") == [10, 0, 0, 0]


def test_large_datagrams_and_post_quantum_signatures_cross_the_chain(hoplab):
    protocols = [
        {"type": "cashnet", "signature": "ml-dsa-65"},
        {"type": "scp", "signature": "ML-DSA-44"},
        {"type": "sprite", "signature": "rsa-2048"},
    ]
    measure = [rtt(3, "200ms", size=65507), flow("http", size="200kB")]
    trials = swept(hoplab, protocols, measure=measure)
    assert [trial["measurements"][0]["received"] for trial in trials] == [3, 3, 3]
    timings = [trial["nodes"]["b"]["timing"]["forwarded_data"] for trial in trials]
    assert [t["signature_bytes"] / t["packets"] for t in timings] == [2 * 3309, 2420, 256]
    assert trials[2]["mtu"] == 1500 - 28 - 21 - 256 - 16


def test_an_rtt_is_broken_down_hop_by_hop(hoplab):
    [trial] = hoplab.run(protocol="scp", measure=[rtt(30)])["trials"]
    [probes] = trial["measurements"]
    parts = probes["breakdown"]
    assert parts["rtt_ms"] == pytest.approx(probes["rtt_ms"]["mean"])
    assert [stay["role"] for stay in parts["nodes"]] == list("abcddcba")
    assert [stay["signing_ms"] > 0 for stay in parts["nodes"]] == [True, False, False, False] * 2
    assert all(link["round_trip_ms"] > 0 for link in parts["links"]) and parts["ends_ms"] > 0
    verifying = trial["nodes"]["b"]["timing"]["forwarded_data"]["verifying"]
    traced = [stay["verifying_ms"] for stay in parts["nodes"] if stay["role"] == "b"]
    assert (verifying["count"], verifying["mean_ms"]) == (60, pytest.approx(sum(traced) / 2))
    assert "in c, back" in hoplab("show", "--trial", "0").stdout


def test_under_overload_drops_are_counted_and_the_run_goes_on(hoplab):
    protocol = {"type": "scp", "signature": "ecdsa-sect283k1", "queue": 32, "cores": 2}
    flood = flow("udp", rate="20Mbit/s", size=500, duration="2s")
    [trial] = hoplab.run(protocol=protocol, measure=[flood, rtt(5, "100ms")])["trials"]
    udp, probes = trial["measurements"]
    packets = [node["packets"] for node in trial["nodes"].values()]
    assert udp["loss"] > 0.5 and probes["received"] == 5
    assert packets[0]["dropped_by_reason"]["queue_full"] > 0
    assert sum(p["dropped"] for p in packets) == pytest.approx(udp["sent"] * udp["loss"], rel=0.03)
