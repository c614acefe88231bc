"""Emulated media and devices. Bounds are one-sided or wide where the host's speed could show."""

import re

import pytest

from tests.support.harness import PAIR, despite_a_stall, eventually, flow, only, rtt

pytestmark = pytest.mark.alone


def test_rate_and_delay_come_out_as_set(hoplab):
    measure = [rtt(20, "50ms"), flow("udp", rate="3Mbit/s", size=1472, duration="3s")]
    trial = only(hoplab.run(**PAIR, medium={"rate": "2Mbit/s", "delay": "20ms"}, measure=measure))
    probes, udp = trial["measurements"]
    assert probes["rtt_ms"]["median"] == pytest.approx(40 + 2 * 92 * 8 / 2000, rel=0.05)
    assert udp["throughput_bps"] == pytest.approx(2e6, rel=0.05)
    assert probes["source"] == "emulated" and trial["emulation"]["air"][1]["queue_full"] > 0


def test_three_hops_share_the_one_channel(hoplab):
    trial = only(hoplab.run(medium="802.11b", measure=[flow("http", size="600kB")]))
    assert 1e6 < trial["measurements"][0]["throughput_bps"] < 6.1e6 / 3


def test_senders_collide_and_more_of_them_get_less(hoplab):
    senders = [f"n{number}" for number in range(1, 11)]
    udp = {"type": "udp", "to": "d", "rate": "1Mbit/s", "size": 1472, "duration": "3s"}
    measure = [udp | {"from": role, "alongside": role != "n1"} for role in senders]
    network = {"nodes": ["d", *senders], "topology": {"star": ["d", *senders]}}
    medium = {"type": "802.11b", "queue": 10}
    trial = only(
        despite_a_stall(lambda: hoplab.run(None, **network, medium=medium, measure=measure))
    )
    # ns-3 gives 6.1 Mbit/s, and a channel without collisions 7.15.
    assert sum(m["throughput_bps"] for m in trial["measurements"]) == pytest.approx(6.1e6, rel=0.06)
    air = trial["emulation"]["air"][0]
    assert all(0.15 < each["collisions"] / each["attempts"] < 0.45 for each in air["stations"][1:])
    energy = trial["nodes"]["d"]["energy"]
    assert energy["receiving_seconds"] == air["stations"][0]["receiving"] / 1e9 < 3.3
    assert trial["emulation"]["model"]["parameters"]["access"]["dcf"]["slot"] == 20_000
    assert "collisions" in hoplab("show", "--details").stdout


def test_distance_sets_the_rate_and_a_far_node_hears_nothing(hoplab):
    places = {"a": [0, 0], "b": [30, 0], "c": [125, 0], "d": [5000, 0]}
    measure = [rtt(20, to=to, size=1472) | {"from": "b"} for to in "ac"]
    medium = {"type": "802.11g", "path_loss": {"exponent": 3}}
    trial = only(hoplab.run(topology={"positions": places}, medium=medium, measure=measure))
    # A frame takes 254 µs at 54 Mbit/s and 1,054 µs at 12.
    assert [air["sending"][1] for air in trial["emulation"]["air"]] == [
        20 * (254 + 34) * 1000,
        20 * (1054 + 38) * 1000,
    ]
    assert trial["nodes"]["d"]["energy"]["radio_joules"] == 0


WATCH = """\
import socket, time
tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
tap.settimeout(1)
senders = set()
try:
    while True:
        frame, (_, _, kind, _, mac) = tap.recvfrom(2000)
        senders |= {mac[-1]} if kind == socket.PACKET_OTHERHOST else set()
except TimeoutError:
    print('{"last": %d, "senders": %d}' % (max(senders), len(senders)))
"""


def test_with_overhear_a_program_sees_its_neighbour_pass_frames_on(hoplab):
    watch = {"type": "command", "role": "a", "run": ["python3", "-c", WATCH]}
    measure = [watch, rtt(30, "30ms", alongside=True)]
    medium = {"type": "802.11g", "overhear": True}
    figures = only(hoplab.run(medium=medium, measure=measure))["measurements"][0]["metrics"]
    assert (figures["last"]["max"], figures["senders"]["max"]) == (2, 1)
    assert "PermissionError" in hoplab.run(status=1, medium="802.11g", measure=measure)["error"]


def test_an_air_with_nothing_due_leaves_its_core_alone(hoplab):
    running = hoplab.start_run(**PAIR, medium="802.11g", measure=[rtt(20, "100ms")])
    hoplab.measuring_on("v2")
    children = hoplab.lab_process().children()
    [air] = [child for child in children if child.cmdline()[-1:] == ["air"]]
    # A process that spins never gives its core up by itself.
    eventually(lambda: air.num_ctx_switches().voluntary, lambda count: count > 15, seconds=2)
    hoplab.result_of(running)


def test_loss_is_on_the_link_that_has_it_and_follows_the_seed(hoplab, lab):
    def lost(seed):
        medium = {"delay": "1ms", "links": [{"between": ["b", "c"], "loss": "30%"}]}
        run = hoplab.run(medium=medium, measure=[rtt(200, timeout="200ms")], seed=seed)
        samples = lab.get(f"runs/{run['id']}/samples")
        missing = [sample["sequence"] for sample in samples if sample["value"] is None]
        assert only(run)["emulation"]["air"][0]["lost"] == len(missing)
        assert only(run)["nodes"]["b"]["packets"]["forwarded"] == 400 - len(missing)
        return missing

    first = lost(1)
    assert len(first) == pytest.approx(200 * (1 - 0.7**2), abs=25)
    assert first == lost(1) != lost(2)


def test_udp_starts_and_the_proof_holds_on_a_bad_channel(hoplab):
    medium = {"type": "802.11b", "burst": "high"}
    measure = [flow("udp", rate="64kbit/s", size=200, duration="2s")]
    run = hoplab.run(
        **PAIR, medium=medium, measure=measure, protocol="$p", sweep={"p": ["plain", "scp"]}
    )
    assert all(trial["emulation"]["air"][0]["retries"] > 20 for trial in run["trials"])


def test_a_host_that_cannot_keep_up_says_so_and_shows_no_figure(hoplab):
    measure = [flow("udp", rate="50Gbit/s", size=60000, duration="1s")]
    trial = only(hoplab.run(status=1, medium={"rate": "100Gbit/s"}, measure=measure))
    assert (trial["status"], trial["emulation"]["kept_up"]) == ("invalid", False)
    assert "the host could not keep up" in trial["error"]
    assert "Mbit/s" not in hoplab("show").stdout
    assert only(hoplab.run(measure=[rtt(5)]))["emulation"] is None


def test_a_device_takes_its_time_on_one_core_and_sets_cpu_and_energy(hoplab):
    nodes = {"a": {}, "b": {"emulate": {"device": "wins", "tx_power": "10mW"}}, "c": {}, "d": {}}
    protocol = {"type": "scp", "signature": "ecdsa-prime256v1"}
    trial = only(hoplab.run(nodes=nodes, protocol=protocol, measure=[rtt(10, "1ms")]))
    relay = trial["nodes"]["b"]
    assert trial["measurements"][0]["rtt_ms"]["max"] > 20 * 39.92 - 10
    assert (relay["cpu_seconds"], relay["cpu_scope"]) == (pytest.approx(0.7984), "device_profile")
    radio = (relay["tx_bytes"] * 0.9109 + relay["rx_bytes"] * 0.7516) * 8 / 100_000
    assert relay["energy"]["joules"] == pytest.approx(0.7984 * 0.36 + radio)
    assert trial["nodes"]["c"]["cpu_scope"] == "own_processes"


def test_a_users_profile_slows_plain_and_pass_alike(hoplab):
    (hoplab.folder / "slow.yaml").write_text("name: slow\nsource: Made up\nper_frame: 5 ms\n")
    nodes = {"a": {}, "b": {"emulate": "slow.yaml"}, "c": {}, "d": {}}
    run = hoplab.run(
        nodes=nodes, protocol="$p", sweep={"p": ["plain", "pass"]}, measure=[rtt(9, "50ms")]
    )
    for trial in run["trials"]:
        assert 20 < trial["measurements"][0]["rtt_ms"]["min"] < 30
        assert trial["nodes"]["b"]["cpu_seconds"] == pytest.approx(9 * 0.02)


def test_a_node_that_is_slower_than_its_profile_makes_the_trial_invalid(hoplab):
    times = "{rsa-4096: {sign: 1us, verify: 1us}}"
    (hoplab.folder / "fast.yaml").write_text(f"name: fast\nsource: Made up\nsignatures: {times}\n")
    nodes, protocol = (
        {"a": {"emulate": "fast.yaml"}, "d": {}},
        {"type": "scp", "signature": "rsa-4096"},
    )
    measure = [flow("udp", rate="100kbit/s", size=500, duration="1s")]
    run = hoplab.run(status=1, **PAIR | {"nodes": nodes}, protocol=protocol, measure=measure)
    assert "a was slower than the device" in run["error"]


@pytest.mark.slow
def test_the_cashnet_study_lands_near_its_paper(hoplab):
    replay = ("replay", "cashnet-four-laptops", "--short")
    run = despite_a_stall(lambda: hoplab.json(*replay, status=None))
    rows = {row["figure"]: row for row in run["comparison"]}
    for figure, reference in (("partial", 239), ("PCAT 5", 260), ("PCAT 20", 246)):
        row = rows[f"RTT from A, {figure}"]
        assert (row["value"], row["calibrated"]) == (pytest.approx(reference, rel=0.1), False)
    assert re.search(r"RTT from A, full \[2\] +ms +358 .* calibrated", hoplab("show").stdout)
