"""UDP and TCP flows, by the agent and by iperf3, on virtual nodes."""

import subprocess

import pytest

from tests.support.busy_host import steady_warnings
from tests.support.harness import BIN, PAIR, PATH, despite_a_stall, flow, only, rtt

approx = pytest.approx


@pytest.mark.alone
def test_the_two_tools_agree_on_a_clean_link(hoplab):
    measure = [
        flow("tcp", duration="2s", tool="$tool"),
        flow("udp", duration="2s", rate="10Mbit/s", size=1000, tool="$tool"),
    ]
    settings = {"medium": {"rate": "20Mbit/s"}, "sweep": {"tool": ["agent", "iperf3"]}}
    run = despite_a_stall(lambda: hoplab.run(None, **PAIR, **settings, measure=measure))
    for own, other in zip(*(trial["measurements"] for trial in run["trials"]), strict=True):
        assert (own["tool"], other["tool"]) == ("agent", "iperf3")
        assert own["throughput_bps"] == approx(other["throughput_bps"], rel=0.02)


def test_delay_lowers_neither_tools_goodput_and_iperf3s_waiting_costs_nothing(hoplab):
    measure = [flow("udp", rate="200kbit/s", size=500, duration="3s", tool="$tool")]
    medium, sweep = {"rate": "2Mbit/s", "delay": "300ms"}, {"tool": ["agent", "iperf3"]}
    own, other = hoplab.run(**PAIR, medium=medium, measure=measure, sweep=sweep)["trials"]
    for trial in (own, other):
        [udp] = trial["measurements"]
        assert (udp["throughput_bps"], udp["loss"]) == (approx(200_000, rel=0.02), 0)
    assert own["measurements"][0]["received"] == 150
    # What is left is one round trip of waiting before the flow, of which iperf3 tells nothing.
    # From 3.18 on, it waits without using a core.
    sender = other["nodes"]["a"]
    assert sender["cpu_seconds"] < max(sender["instrument_cpu_seconds"], 0.1)
    assert "iperf3's own messages crossed" in steady_warnings(other)[-1]


def test_heavy_loss_is_a_result_and_so_is_losing_everything(hoplab):
    measure = [
        flow("udp", duration="2s", rate="200kbit/s", size=100),
        rtt(5),
        flow("tcp", duration="1s"),
    ]
    chain = {"nodes": list("abd"), "topology": {"chain": list("abd")}, "seed": 5}
    lossy = hoplab.run(**chain, medium={"rate": "10Mbit/s", "loss": "30%"}, measure=measure[:1])
    assert only(lossy)["measurements"][0]["loss"] == approx(0.51, abs=0.06)

    dead = only(hoplab.run(**chain, medium={"loss": "100%"}, measure=measure))
    udp, probes, tcp = dead["measurements"]
    assert (udp["loss"], udp["throughput_bps"], udp["jitter_ms"]) == (1, 0, None)
    assert (probes["loss"], probes["rtt_ms"]["median"], tcp["throughput_bps"]) == (1, None, 0)
    assert steady_warnings(dead) == [
        "measure[0] (udp): no datagram arrived, so there is no jitter",
        "measure[1] (rtt): the path lost every probe, so there is no round-trip time",
        "measure[2] (tcp): the path lost every attempt to connect, so the goodput is 0",
    ]


def test_an_outage_counts_and_its_samples_run_to_the_end(hoplab, lab):
    events = [{"at": "1s", "cut": ["b", "d"]}, {"at": "2s", "restore": ["b", "d"]}]
    measure = [
        flow("udp", duration="4s", rate="100kbit/s", size=125, sample_interval="250ms"),
        flow("timeline", duration="4s", alongside=True, events=[*events, events[0] | {"at": "3s"}]),
    ]
    run = hoplab.run(nodes=list("abd"), topology={"chain": list("abd")}, measure=measure)
    udp = only(run)["measurements"][0]
    assert (udp["loss"], udp["throughput_bps"]) == (approx(0.5, abs=0.05), approx(50_000, rel=0.1))
    samples = lab.get(f"runs/{run['id']}/samples")
    rates = [sample["value"] for sample in samples if sample["metric"] == "received_bps"]
    assert (len(rates), rates[5:7], rates[13:]) == (16, [0, 0], [0, 0, 0])


@pytest.mark.alone
def test_twenty_senders_share_one_channel_fairly(hoplab):
    senders = [f"s{number}" for number in range(20)]
    load = {"to": "d", "rate": "400kbit/s", "size": 1472, "duration": "2s"}
    measure = [flow("udp", **load, **{"from": s}, alongside=s != "s0") for s in senders]
    star = {"nodes": ["d", *senders], "topology": {"links": [[s, "d"] for s in senders]}}
    medium = {"rate": "4Mbit/s", "queue": 10}
    run = despite_a_stall(lambda: hoplab.run(None, **star, medium=medium, measure=measure))
    flows = only(run)["measurements"]
    assert sum(each["throughput_bps"] for each in flows) == approx(4e6 * 1472 / 1500, rel=0.04)
    assert {each["fairness"] for each in flows} == {flows[0]["fairness"]}
    assert flows[0]["fairness"] > 0.99


@pytest.mark.slow
def test_tcp_fills_a_link_of_5_kbit_and_leaves_nothing_for_the_next_measurement(hoplab):
    measure = [flow("tcp", duration="3s"), rtt(2, "500ms")]
    tcp, probes = only(hoplab.run(**PAIR, medium={"rate": "5kbit/s"}, measure=measure))[
        "measurements"
    ]
    assert tcp["tool"] == "agent" and 4000 < tcp["throughput_bps"] < 5000 * 1448 / 1500
    assert tcp["cost"]["cpu_seconds"] < 1
    assert probes["rtt_ms"]["max"] == approx(2 * 92 * 8 / 5, rel=0.1)


@pytest.mark.parametrize("tool", ["agent", "iperf3"])
def test_a_flows_keys_reach_the_wire(hoplab, lab, tmp_path, tool):
    keys = {"congestion": "reno", "streams": 3, "reverse": True, "dscp": 46, "tool": tool}
    measure = [flow("tcp", name="down", duration="1s", sample_interval="200ms", **keys)]
    # The queue holds every stream's first window, or the others could lock one out.
    slowed = {"medium": {"rate": "2Mbit/s", "queue": 40}, "capture": {"roles": ["a"], "snap": 96}}
    run = hoplab.run(**PAIR, **slowed, measure=measure)
    [tcp] = only(run)["measurements"]
    assert (tcp["tool"], tcp["congestion_control"]) == (tool, "reno")
    samples = [s for s in lab.get(f"runs/{run['id']}/samples") if s["metric"] == "received_bps"]
    assert {sample["role"] for sample in samples} == {"a"}
    assert samples[2]["time_s"] == approx(0.4, abs=0.1)
    assert f"tcp: tool {tool}, congestion control reno" in hoplab("show", run["id"]).stdout

    hoplab("files", run["id"], "-o", tmp_path)
    marked = "tcp and ip[1] = 184 and ip[2:2] > 1000"
    with (tmp_path / "trial-0/a/capture.pcap").open("rb") as capture:
        lines = subprocess.check_output(
            ["tcpdump", "-nr-", marked], stdin=capture, text=True, env={"PATH": PATH}
        )
    sources = {line.split()[2] for line in lines.splitlines()}
    assert len(sources) == 3 and all(source.startswith("198.18.0.2.") for source in sources)


def test_tcp_is_cubic_whatever_the_host_prefers_and_an_unknown_one_is_named(hoplab, tmp_path):
    measure = [flow("tcp", duration="1s"), flow("http", size="1kB"), flow("udp", duration="1s")]
    tcp, http, udp = only(hoplab.run(measure=measure))["measurements"]
    assert (tcp["tool"], udp["tool"]) == ("iperf3", "agent")
    assert tcp["congestion_control"] == http["congestion_control"] == "cubic"
    hoplab("report", "--html-only", "-o", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("CUBIC congestion control") == 2
    run = hoplab.run(status=1, measure=[flow("tcp", congestion="nonesuch")])
    assert "a: this node cannot use the congestion control nonesuch" in run["error"]


@pytest.mark.parametrize("version", ["3.9", "3.16", "3.17.1"])
def test_an_iperf3_that_cannot_measure_udp_is_refused_before_the_run(fresh, version):
    (stand_in := fresh.folder / "iperf3").write_text(
        f"#!/bin/sh\necho 'iperf {version} (cJSON 1.7)'\n"
    )
    stand_in.chmod(0o755)
    fresh.env["PATH"] = f"{fresh.folder}:{PATH}"
    named = f"iperf3 {'.'.join(version.split('.')[:2])}"
    assert (
        named
        in fresh("run", fresh.write({"measure": [flow("udp", tool="iperf3")]}), status=2).stderr
    )
    assert named in fresh("doctor").stdout
    said = subprocess.run(
        [BIN / "hoplab-agent", "doctor"], env=fresh.env, capture_output=True, text=True
    )
    assert f"no  iperf3-udp {named}" in said.stdout
