"""Neither the host nor what an earlier measurement left decides a figure unseen."""

import json
import time

import psutil
import pytest

from tests.support.harness import (
    PAIR,
    despite_a_stall,
    eventually,
    flow,
    inside,
    only,
    rtt,
)

approx = pytest.approx


@pytest.mark.alone
def test_lost_fragments_spoil_neither_their_own_trial_nor_the_next(hoplab):
    measure = [flow("udp", rate="20Mbit/s", size=8000, duration="2s")]
    sweep = {"medium": {"rate": "100Mbit/s", "loss": "$loss"}, "sweep": {"loss": [0, "10%"]}}
    run = despite_a_stall(
        lambda: hoplab.run(None, **PAIR, **sweep, measure=measure, repeat=2, seed=1)
    )
    losses = [trial["measurements"][0]["loss"] for trial in run["trials"]]
    assert losses == [0, 0, *[approx(1 - 0.9**6, abs=0.06)] * 2]


@pytest.mark.alone
def test_jitter_that_keeps_the_order_is_named_and_can_be_told_not_to(hoplab):
    medium = {"delay": "50ms", "jitter": "20ms", "reorder": "$reorder"}
    measure = [rtt(1000, "1ms"), flow("udp", duration="1s")]
    run = hoplab.run(**PAIR, medium=medium, measure=measure, sweep={"reorder": [False, True]})
    kept, free = run["trials"]
    assert [trial["params"] for trial in run["trials"]] == [{"reorder": False}, {"reorder": True}]
    assert sum("keeping their order added" in warning for warning in kept["warnings"]) == 2
    probes, udp = free["measurements"]
    assert probes["rtt_ms"]["mean"] == approx(100, abs=3) and udp["reordered"] > 0
    assert not any("their order" in warning for warning in free["warnings"])


def test_a_backlog_does_not_reach_the_next_measurement(hoplab):
    flood = rtt(90, "1ms", size=1000, timeout="1ms")
    run = hoplab.run(
        medium={"rate": "200kbit/s", "loss": "0.1%"}, measure=[flood, rtt(3, "100ms")], seed=1
    )
    assert only(run)["measurements"][1]["rtt_ms"]["max"] < 3 * 6 * 92 * 8 / 200


@pytest.mark.slow
@pytest.mark.alone
def test_other_programs_packets_reach_as_far_as_the_proofs(fresh):
    roles = [f"n{number}" for number in range(1, 67)]
    measure = [
        {
            "type": "udp",
            "from": "n1",
            "to": "n66",
            "rate": "50kbit/s",
            "tool": "iperf3",
            "duration": "1s",
        }
    ]
    routing = {"type": "babeld", "hello": "1s"}
    run = fresh.run(nodes=roles, topology={"chain": roles}, routing=routing, measure=measure)
    [udp] = only(run)["measurements"]
    assert (udp["throughput_bps"], udp["loss"]) == (approx(50_000, rel=0.03), 0)


def test_babelds_time_to_converge_follows_its_hello_interval(hoplab):
    routing, sweep = {"type": "babeld", "hello": "$hello"}, {"hello": ["200ms", "1s"]}
    run = hoplab.run(routing=routing, sweep=sweep, measure=[rtt(2)])
    quick, slow = (trial["routing"] for trial in run["trials"])
    assert quick["since"] == slow["since"] == "links_up"
    assert quick["converged_ms"] < slow["converged_ms"] > 2000


@pytest.mark.parametrize("tool", ["agent", "iperf3"])
def test_a_sender_that_was_frozen_is_named_if_no_retry_is_left(hoplab, tool):
    measure = [flow("tcp", duration="3s", tool=tool)]
    settings = {"medium": {"rate": "5Mbit/s"}, "recovery": {"retries": 0}}
    process = hoplab.start_run(**PAIR, **settings, measure=measure)
    hoplab.measuring_on("v2")
    frozen = agent = hoplab.agent("v1")
    eventually(lambda: inside(agent.pid, "ss", "-Htn", "dport = :20002").stdout)
    if tool == "iperf3":
        [frozen] = eventually(lambda: [c for c in agent.children() if c.name() == "iperf3"])
    time.sleep(0.3)
    frozen.suspend()
    time.sleep(1.5)
    frozen.resume()
    warnings = only(run := hoplab.result_of(process))["warnings"]
    assert "trial 0 had no retry left, and was judged although node v1" in str(run["warnings"])
    expected = {"agent": "a stalled for up to 1.", "iperf3": "iperf3 stalled on a"}[tool]
    assert any(expected in warning for warning in warnings), warnings


@pytest.mark.parametrize(
    "lines", ['{"loss %": 3, "loss #": 300}', '{"a": {"b": 1}}\n{"a_b": 2}', '{"X": 1}\n{"x": 2}']
)
def test_keys_that_would_merge_into_one_metric_are_refused(hoplab, lines):
    run = hoplab.run(status=1, measure=[{"type": "command", "role": "a", "run": ["echo", lines]}])
    assert "would both be the metric" in run["error"]
    assert lines.splitlines()[-1] in hoplab("logs", run["id"]).stdout


@pytest.mark.alone
def test_a_virtual_run_that_measures_the_host_says_so(fresh):
    fresh.prefix = ["taskset", "--cpu-list", str(psutil.Process().cpu_affinity()[0])]
    busy = fresh.run(protocol="scp", measure=[flow("tcp", duration="2s")])
    assert "show this machine's limit" in json.dumps(busy["warnings"])
    assert fresh.run(protocol="scp", measure=[rtt(20, "50ms")])["warnings"] == []
