"""A chain that holds, and what is measured and kept."""

import base64
import json
import statistics
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tests.support.busy_host import steady_warnings
from tests.support.harness import PAIR, flow, inside, rtt

PROTOCOLS = {
    "plain": {"type": "plain"},
    "pass": {"type": "pass"},
    "l=1": {"type": "scp", "signature": "ecdsa-sect163k1"},
    "l=2": {"type": "scp", "signature": "ecdsa-sect163k1", "sign_every": 2},
    "relays": {"type": "scp", "signature": "rsa-1024", "hash": "md5", "verify_at": "relays"},
    "ed25519": {"type": "scp"},
}


@pytest.fixture(scope="module")
def run(hoplab):
    return hoplab.run(protocol="$p", sweep={"p": list(PROTOCOLS.values())}, measure=[rtt(20)])


@pytest.fixture(scope="module")
def trials(run):
    return dict(zip(PROTOCOLS, run["trials"], strict=True))


def counts(trial, what):
    return [node["packets"][what] for node in trial["nodes"].values()]


@pytest.mark.parametrize("name", PROTOCOLS)
def test_probes_take_three_hops_over_a_proven_chain(trials, name):
    trial = trials[name]
    [measured] = trial["measurements"]
    assert trial["params"] == {"p": PROTOCOLS[name]}
    assert (measured["sent"], measured["received"], measured["hops"]) == (20, 20, 3)
    assert counts(trial, "forwarded") == [0, 40, 40, 0]
    assert counts(trial, "rejected") == [0, 0, 0, 0]
    assert trial["topology"]["verified"]
    for moment in ("before", "after"):
        proof = trial["topology"][moment]
        assert ["".join(sorted(heard)) for heard in proof["heard"].values()] == [
            "b",
            "ac",
            "bd",
            "c",
        ]
        assert ["".join(sorted(lost)) for lost in proof["dropped"].values()] == [
            "cd",
            "d",
            "a",
            "ab",
        ]


@pytest.mark.parametrize(
    ("name", "signed", "verified"),
    [
        ("plain", [0, 0, 0, 0], [0, 0, 0, 0]),
        ("pass", [0, 0, 0, 0], [0, 0, 0, 0]),
        ("l=1", [20, 0, 0, 20], [20, 40, 40, 20]),
        ("l=2", [10, 0, 0, 10], [10, 20, 20, 10]),
        ("relays", [20, 0, 0, 20], [0, 40, 40, 0]),
        ("ed25519", [20, 0, 0, 20], [20, 40, 40, 20]),
    ],
)
def test_signatures_are_made_and_checked_as_l_implies(trials, name, signed, verified):
    assert counts(trials[name], "signed") == signed
    assert counts(trials[name], "verified") == verified


def test_bytes_are_whole_frames_and_energy_without_a_medium_is_the_cpus(trials):
    relay = trials["plain"]["nodes"]["b"]
    frames = 40 * (14 + 20 + 8 + 64)
    assert (relay["tx_bytes"], relay["rx_bytes"]) == (frames, frames)
    joules = relay["cpu_seconds"] * 3.667
    assert relay["energy"]["joules"] == pytest.approx(joules)
    assert relay["energy"]["source"] == "model"


def test_every_figure_follows_from_samples_in_batches_that_the_nodes_signed(lab, run):
    batches = {batch["id"]: batch for batch in lab.get(f"runs/{run['id']}/batches")}
    for batch in batches.values():
        key = base64.b64decode(run["nodes"][batch["role"]]["public_key"])
        signed = b"hoplab batch 1\n" + batch["payload"].encode()
        Ed25519PublicKey.from_public_bytes(key).verify(base64.b64decode(batch["signature"]), signed)

    samples = lab.get(f"runs/{run['id']}/samples")
    samples = [sample for sample in samples if sample["metric"] == "rtt_ms"]
    assert len(samples) == 20 * len(PROTOCOLS)
    for sample in samples:
        original = json.loads(batches[sample["batch_id"]]["payload"])["samples"][sample["sequence"]]
        assert sample["value"] == original["value"]
    for trial in run["trials"]:
        values = [sample["value"] for sample in samples if sample["trial"] == trial["index"]]
        summary = trial["measurements"][0]["rtt_ms"]
        assert summary["median"] == pytest.approx(statistics.median(values))
        assert summary["stdev"] == pytest.approx(statistics.stdev(values))


def test_the_run_keeps_its_resolved_experiment_seed_and_inventory(run):
    assert run["experiment"]["seed"] == run["seed"]
    assert run["experiment"]["points"][0]["measure"][0]["size"] == 64
    assert run["nodes"]["a"]["versions"]["agent_build"] == "release"
    assert {"kernel", "iperf3", "nftables"} <= set(run["nodes"]["a"]["versions"])
    assert int(run["nodes"]["a"]["hardware"]["cores"]) >= 1


def test_tcp_udp_and_http_cross_the_chain(hoplab):
    measure = [
        flow("tcp", duration="1s"),
        flow("udp", duration="1s", rate="400kbit/s", size=500),
        flow("http", size="300kB"),
    ]
    run = hoplab.run(protocol="$p", sweep={"p": ["plain", "pass", "scp"]}, measure=measure)
    for trial in run["trials"]:
        tcp, udp, http = trial["measurements"]
        assert tcp["throughput_bps"] == pytest.approx(tcp["delivered_bytes"] * 8 / tcp["seconds"])
        assert udp["sent"] == pytest.approx(100, abs=10)
        assert udp["loss"] == pytest.approx(1 - udp["received"] / udp["sent"])
        assert udp["loss"] < 0.1
        assert udp["jitter_ms"] > 0
        assert http["delivered_bytes"] == 300_000
        # However the kernel merged them, packets are counted as a radio would carry them.
        delivered = sum(each["delivered_bytes"] for each in trial["measurements"])
        relay = trial["nodes"]["b"]
        assert relay["packets"]["forwarded"] > delivered / 1448
        assert relay["tx_bytes"] > delivered * 1514 / 1448


def test_the_bridge_spares_frames_the_ip_hooks_that_docker_turns_on(hoplab):
    # Only a kernel that has loaded br_netfilter has these settings.
    settings = sorted(Path("/proc/sys/net/bridge").glob("bridge-nf-call-*"))
    process = hoplab.start_run(measure=[rtt(200, "100ms")])
    hoplab.measuring_on("v4")
    holders = (child for child in hoplab.lab_process().children() if child.name() == "ip")
    [hub] = [h.pid for h in holders if inside(h.pid, "ip", "link", "show", "type", "bridge").stdout]
    assert inside(hub, "cat", "/dev/null", *settings).stdout.split() == ["0"] * len(settings)
    hoplab("cancel", "latest")
    hoplab.result_of(process, status=1)


def test_a_cannot_reach_c_directly_until_the_filter_is_gone(hoplab):
    process = hoplab.start_run(measure=[rtt(600, "100ms")])
    hoplab.measuring_on("v4")
    a, c = hoplab.agent("v1").pid, hoplab.agent("v3").pid

    def ping():
        return inside(a, "ping", "-c2", "-i0.2", "-W1", "198.18.0.3", check=False).stdout

    assert "ttl=254" in ping()
    assert "default" not in inside(a, "ip", "route").stdout
    mac = json.loads(inside(c, "ip", "-json", "link", "show", "radio0").stdout)[0]["address"]
    inside(a, "ip", "neigh", "add", "198.18.0.3", "lladdr", mac, "dev", "radio0")
    inside(a, "ip", "route", "replace", "198.18.0.3/32", "dev", "radio0", "proto", "177")
    assert " 0 received" in ping()
    inside(c, "nft", "delete", "table", "netdev", "hoplab")
    assert " 2 received" in ping()

    hoplab("cancel", "latest")
    assert hoplab.result_of(process, status=1)["status"] == "cancelled"


@pytest.mark.parametrize(
    ("topology", "hops"),
    [
        ({"ring": list("abcdef")}, 3),
        ({"star": list("bacdef")}, 2),
        ({"full": list("abcdef")}, 1),
        ({"grid": [list("abc"), list("efd")]}, 3),
        ({"links": [list("ab"), list("bc"), list("ce"), list("ef"), list("fd")]}, 5),
    ],
)
def test_other_shapes_are_proven_and_give_their_hop_counts(hoplab, topology, hops):
    run = hoplab.run(nodes=list("abcdef"), topology=topology, protocol="scp", measure=[rtt(5)])
    [trial] = run["trials"]
    assert trial["topology"]["verified"]
    assert trial["measurements"][0]["hops"] == hops


def test_messages_use_a_port_that_the_run_before_has_just_closed(hoplab):
    hoplab.run(**PAIR, measure=[flow("http", size="10kB")])
    messages = {"type": "bluetooth_rtt", "from": "a", "to": "d", "count": 1}
    [trial] = hoplab.run(**PAIR, radio="bluetooth", measure=[messages])["trials"]
    assert trial["measurements"][0]["received"] == 1


def test_a_file_for_real_radios_runs_on_virtual_nodes_with_routes_from_babeld(hoplab):
    messages = {"type": "bluetooth_rtt", "from": "b", "to": "c", "count": 3, "pause": "0s"}
    run = hoplab.run(
        radio={"type": "ibss", "bluetooth": [["b", "c"]]},
        routing={"type": "babeld", "hello": "100ms"},
        protocol="$p",
        sweep={"p": ["plain", "scp"]},
        measure=[rtt(5), messages],
    )
    for trial in run["trials"]:
        assert (trial["measurements"][0]["hops"], trial["radio"]) == (3, None)
        assert trial["routing"]["converged_ms"] > 0
        assert trial["measurements"][1]["carried_by"] == "tcp"
        assert "`radio` had no effect" in steady_warnings(trial)[0]
    assert inside(hoplab.agent("v2").pid, "ip", "route", "show", "table", "main").stdout == ""


def test_nodes_out_of_range_do_not_hear_each_other(hoplab):
    [trial] = hoplab.run(measure=[rtt(3)])["trials"]
    for proof in (trial["topology"]["before"], trial["topology"]["after"]):
        assert (list(proof["heard"]["a"]), sorted(proof["dropped"]["a"])) == (["b"], ["c", "d"])
