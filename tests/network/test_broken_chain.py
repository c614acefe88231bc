"""Chains that do not hold, and flows that move nothing."""

import contextlib

import pytest

from tests.support.busy_host import steady_warnings
from tests.support.harness import flow, inside, rtt

SLOW = [rtt(30, "100ms", timeout="100ms")]
MAC_OF_V2 = "02:68:6c:00:00:02"


@contextlib.contextmanager
def firewall(pid, family, hook, rule):
    """Someone else's nftables table on a node."""
    chain = f"chain other {{ type filter hook {hook} priority 0; {rule}; }}"
    inside(pid, "nft", "-f", "-", stdin=f"table {family} other {{\n{chain}\n}}\n")
    try:
        yield
    finally:
        inside(pid, "nft", "delete", "table", family, "other")


def faults(run):
    [trial] = run["trials"]
    assert (run["status"], trial["status"]) == ("invalid", "invalid")
    assert not trial["topology"]["verified"]
    return {(f["moment"], f["kind"], *f["roles"]) for f in trial["topology"]["faults"]}


def test_a_filter_removed_in_mid_trial_names_the_leak_and_hides_the_figures(hoplab):
    process = hoplab.start_run(measure=SLOW)
    hoplab.measuring_on("v4")
    inside(hoplab.agent("v3").pid, "nft", "delete", "table", "netdev", "hoplab")
    run = hoplab.result_of(process, status=1)

    assert faults(run) == {("after", "leak", "c", "a"), ("after", "filter_changed", "c")}
    assert "c hears a, which is not its neighbour" in run["error"]
    shown = hoplab("show", run["id"]).stdout
    assert "LEAK" in shown
    assert "median" not in shown


def test_a_filter_that_was_removed_and_put_back_is_called_changed(hoplab):
    process = hoplab.start_run(measure=SLOW)
    hoplab.measuring_on("v4")
    table, pid = "table netdev hoplab", hoplab.agent("v3").pid
    listed = inside(pid, "nft", f"list {table}").stdout
    inside(pid, "nft", "-f", "-", stdin=f"delete {table}\n{listed}")
    assert faults(hoplab.result_of(process, status=1)) == {("after", "filter_changed", "c")}


def test_a_link_cut_in_mid_trial_names_the_pair(hoplab):
    process = hoplab.start_run(protocol="scp", measure=SLOW)
    hoplab.measuring_on("v4")
    rule = f"ether saddr {MAC_OF_V2} drop"
    with firewall(hoplab.agent("v3").pid, "netdev", 'ingress device "radio0"', rule):
        run = hoplab.result_of(process, status=1)
    assert ("after", "dead_link", "c", "b") in faults(run)
    assert "c does not hear its neighbour b" in run["error"]


def test_a_link_that_passes_only_small_frames_is_dead_and_nothing_is_measured(hoplab):
    rule = f"ether saddr {MAC_OF_V2} ip length > 1000 drop"
    with firewall(hoplab.agent("v3").pid, "netdev", 'ingress device "radio0"', rule):
        run = hoplab.run(status=1, measure=[rtt()])
    assert faults(run) == {("before", "dead_link", "c", "b")}
    assert run["trials"][0]["measurements"] == []
    assert run["trials"][0]["nodes"]["a"]["cpu_seconds"] is None


def test_a_firewall_that_blocks_forwarding_is_caught_though_every_link_is_fine(hoplab):
    with firewall(hoplab.agent("v2").pid, "ip", "forward", "drop"):
        run = hoplab.run(status=1, measure=[rtt()])
    assert faults(run) == {("before", "broken_path", "a", "d")}
    [warning] = steady_warnings(run["trials"][0])
    assert warning.startswith("b may not relay: `drop` in chain other of nftables table ip other")


def test_a_flow_that_moves_nothing_fails_its_trial_and_the_run_goes_on(hoplab):
    with firewall(hoplab.agent("v2").pid, "ip", "forward", "udp length 308 drop"):
        measure = [flow("udp", duration="1s", rate="100kbit/s", size="$size")]
        run = hoplab.run(status=1, measure=measure, sweep={"size": [300, 400]})
    failed, good = run["trials"]
    assert (run["status"], failed["status"], good["status"]) == ("failed", "failed", "succeeded")
    assert "moved nothing" in failed["error"]
    assert failed["measurements"][0]["throughput_bps"] is None


def test_lost_probes_are_counted_and_do_not_stall_the_schedule(hoplab):
    rule = "udp dport 20002 numgen inc mod 4 == 0 drop"
    with firewall(hoplab.agent("v2").pid, "ip", "forward", rule):
        run = hoplab.run(measure=[rtt(20, timeout="500ms")])
    [measured] = run["trials"][0]["measurements"]
    assert (measured["sent"], measured["received"], measured["loss"]) == (20, 15, 0.25)


def test_an_agent_that_dies_fails_a_run_that_may_not_wait_and_the_next_run_works(hoplab):
    process = hoplab.start_run(measure=[rtt(600, "100ms")], recovery={"wait": "0s"})
    hoplab.measuring_on("v4")
    hoplab.agent("v2").kill()
    run = hoplab.result_of(process, status=1)
    assert run["status"] == "failed"
    assert "node v2 (role b)" in run["error"]
    assert hoplab.run(measure=[rtt(5)])["status"] == "succeeded"


@pytest.fixture
def dropping(hoplab):
    """Makes the last node drop what a rule matches."""
    pid = hoplab.agent("v4").pid

    def drop(match):
        hook = "type filter hook input priority 0;"
        inside(pid, "nft", f"table ip lossy {{ chain c {{ {hook} {match} drop; }}; }}")

    yield drop
    inside(pid, "nft", "delete table ip lossy")


def test_zero_throughput_does_not_pass(hoplab, dropping):
    dropping("udp dport 20002 udp length > 100")
    run = hoplab.run(status=1, measure=[flow("udp", rate="1Mbit/s", size=500, duration="1s")])
    assert (run["status"], run["trials"][0]["topology"]["verified"]) == ("failed", True)
    assert run["summary"] == []


def test_a_probe_does_not_stall_on_loss(hoplab, lab, dropping):
    dropping("udp dport 20002 numgen inc mod 2 == 0")
    run = hoplab.run(measure=[rtt(20, "10ms", timeout="1s")])
    assert run["trials"][0]["measurements"][0]["loss"] == 0.5
    sent = lab.get(f"runs/{run['id']}/samples")
    assert [each["value"] is None for each in sent] == [True, False] * 10
