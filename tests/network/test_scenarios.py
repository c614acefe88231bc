"""Flows at the same time, time lines and captures, on virtual nodes."""

import json
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.harness import PATH, ROOT, eventually, flow, inside, rtt

EXAMPLES = ROOT / "experiments"
RING = {"nodes": list("abcde"), "topology": {"ring": list("abcde")}}


def timeline(seconds, *events, **more):
    return flow("timeline", duration=f"{seconds}s", events=events) | more


def test_flows_share_their_time_and_the_first_has_the_cost(hoplab):
    measure = [
        flow("udp", duration="2s", size=200),
        flow("tcp", duration="1s", alongside=True),
        rtt(10, alongside=True, delay="500ms"),
        rtt(5),
    ]
    run = hoplab.run(protocol="scp", measure=measure)
    [trial] = run["trials"]
    assert [bool(each["cost"]) for each in trial["measurements"]] == [True, False, False, True]
    assert trial["measurements"][1]["throughput_bps"] > 0
    assert trial["ledger"]["balanced"] and trial["energy"]["joules"] > 0
    said = map(json.loads, hoplab("logs", run["id"], "--role=a", "--json").stdout.splitlines())
    begun = [datetime.fromisoformat(e["time"]) for e in said if e["text"].endswith(("flow", "rtt"))]
    _, with_it, delayed, next_one = ((each - begun[0]).total_seconds() for each in begun)
    assert with_it < 0.4 < delayed < 2 < next_one
    assert trial["measurements"][3]["breakdown"]["probes"] == 5


@pytest.mark.alone
def test_cross_traffic_delays_probes_and_spoils_a_call(hoplab):
    short = [
        "--set=measure.0.duration=4s",
        "--set=measure.1.duration=2s",
        "--set=measure.2.count=20",
    ]
    run = hoplab.json(
        "run", EXAMPLES / "call-under-load.yaml", "--set=load=[100kbit/s, 3Mbit/s]", *short
    )
    (_, clear, idle), (_, spoilt, loaded) = (trial["measurements"] for trial in run["trials"])
    assert clear["mos"] > 4.1 > 3 > spoilt["mos"]
    assert loaded["rtt_ms"]["median"] > 5 * idle["rtt_ms"]["median"]


@pytest.mark.parametrize("protocol", ["plain", "scp"])
def test_a_time_line_changes_the_network_and_is_proven_after_each_change(hoplab, protocol):
    events = [
        {"at": "1s", "cut": ["a", "e"]},
        {"at": "3s", "stop": "b"},
        {"at": "5s", "start": "b"},
        {"at": "5s", "restore": ["e", "a"]},
        {"at": "7s", "loss": "30%", "between": ["d", "e"]},
    ]
    [trial] = hoplab.run(**RING, protocol=protocol, measure=[timeline(10, *events)])["trials"]
    cut, stopped, back, lossy = trial["measurements"][0]["changes"].values()
    assert [each["hops"] for each in (cut, stopped, back, lossy)] == [3, None, 2, 2]
    assert (stopped["has_route"], stopped["recovery_ms"]) == (False, None)
    assert stopped["loss"] > 0.8 and back["loss"] < 0.2 and back["recovery_ms"] > 0
    # Out and back, 1 - 0.7 * 0.7; five standard deviations of 300 probes.
    assert lossy["loss"] == pytest.approx(0.51, abs=0.15)
    proofs = trial["topology"]["during"]
    assert [sorted(proof["heard"]["a"]) for proof in proofs] == [["b"], [], ["b", "e"], ["b", "e"]]
    assert proofs[0]["dropped"]["a"]["e"] > 0


def test_a_filter_that_goes_during_a_time_line_makes_the_trial_invalid(hoplab):
    running = hoplab.start_run(measure=[timeline(5, {"at": "1s", "cut": ["a", "b"]})])
    agent = hoplab.agent("v1").pid
    eventually(lambda: Path(f"/proc/{agent}/net/udp").read_text(), lambda now: ":4A3D " in now)
    inside(agent, "nft", "delete", "table", "netdev", "hoplab")
    run = hoplab.result_of(running, status=1)
    assert run["status"] == "invalid"
    assert "after cut a–b, a hears b, which is not its neighbour" in run["error"]
    assert "during the measurements" in hoplab("show", run["id"]).stdout


@pytest.mark.slow
def test_babeld_routes_round_a_stopped_node_that_starts_again(hoplab):
    events = [{"at": "2s", "stop": "e"}, {"at": "8s", "start": "e"}]
    routing = {"type": "babeld", "hello": "200ms"}
    [trial] = hoplab.run(**RING, routing=routing, measure=[timeline(9, *events)])["trials"]
    stopped = trial["measurements"][0]["changes"]["1"]
    assert stopped["hops"] == 3 and stopped["recovery_ms"] > 100
    assert trial["topology"]["after"]["paths"][0]["hops"] in (2, 3)


def test_tcpdump_reads_a_capture_and_finds_every_probe(hoplab, tmp_path):
    run = hoplab.run(measure=[rtt(7, size=1000)], capture={"roles": "b", "snap": 100})
    [path] = hoplab("files", run["id"], "-o", tmp_path).stdout.split()
    assert path.endswith("trial-0/b/capture.pcap")
    with Path(path).open("rb") as capture:
        command = ["tcpdump", "-n", "-r-", "udp", "port", "20002"]
        lines = subprocess.check_output(command, stdin=capture, text=True, env={"PATH": PATH})
    # Each probe and each reply comes in and goes out.
    assert lines.count("UDP, length 1000") == len(lines.splitlines()) == 4 * 7


def test_drawn_pairs_have_the_route_lengths_asked_for(hoplab):
    run = hoplab.json("run", EXAMPLES / "random-mesh.yaml", "--set=graph=2")
    hops = [each["hops"] for each in run["trials"][0]["measurements"]]
    assert hops == [1] * 5 + [2] * 3 + [3] * 2
    shown, last = hoplab("show", "--details").stdout, run["trials"][0]["measurements"][9]
    assert f"[9] {last['from']} to {last['to']} " in shown and "RTT [9]" not in shown


def test_a_newcomer_writes_plans_and_runs_a_first_experiment(hoplab, lab, tmp_path):
    hoplab("init", file := tmp_path / "mine.yaml")
    file.write_text(file.read_text() + "# mine\n")
    assert "is there already" in hoplab("init", file, status=2).stderr
    assert file.read_text().endswith("# mine\n")
    settings = ["--set", "size=128", "--set=repeat=1", "--set=measure.1="]
    plan = hoplab.json("plan", file, *settings)
    assert plan["networks"][0]["a"] == {"hears": ["b"], "routes": {"b": ["c", "d"]}}
    printed = hoplab("plan", file).stdout
    assert "c, d via b" in printed and "flows (or else filter and iperf3 and tun)" in printed
    run = hoplab.json("run", file, *settings)
    assert [t["index"] for t in sorted(run["trials"], key=lambda t: t["position"])] == plan["order"]
    assert {t["params"]["size"] for t in run["trials"]} == {128}
    file.write_text(lab.api.get(f"/api/v1/runs/{run['id']}/source").text)
    assert hoplab.json("plan", file) == plan
    assert (
        "--set: repeat: expected a whole" in hoplab("plan", file, "--set=repeat=x", status=2).stderr
    )


def test_the_shell_completes_a_verb(fresh):
    fresh.env |= {"_HOPLAB_COMPLETE": "complete_bash", "COMP_WORDS": "hoplab pl", "COMP_CWORD": "1"}
    assert fresh().stdout.split() == ["plan"]
