"""Runs of the one-machine lab outlive its nodes, its own process, and their terminal."""

import signal

import pytest

from tests.support.harness import PAIR, eventually, rtt

pytestmark = pytest.mark.slow
RUN = PAIR | {"measure": [rtt(20, "50ms")], "repeat": 2}


def whole(run):
    return [trial["measurements"][0]["received"] for trial in run["trials"]] == [20, 20]


def test_a_dead_and_a_frozen_node_are_replaced_and_hold_up_no_command(fresh):
    process = fresh.start_run(**RUN)
    fresh.measuring_on("v2")
    (dead := fresh.agent("v2")).kill()
    eventually(lambda: fresh.agent("v2"), lambda now: now != dead)
    fresh.measuring_on("v2")
    (frozen := fresh.agent("v1")).suspend()
    assert fresh.json("runs")[0]["status"] == "running"
    run = fresh.result_of(process)
    assert whole(run) and [retry["role"] for retry in run["retries"]] == ["d", "a"]
    assert not frozen.is_running()


def test_a_command_starts_its_killed_lab_again(fresh):
    process = fresh.start_run(**RUN)
    fresh.measuring_on("v2")
    fresh.lab_process().kill()
    run = fresh.result_of(process)
    assert whole(run) and [retry["cause"] for retry in run["retries"]] == ["controller"]


def test_runs_go_on_when_detached_and_when_their_terminal_closes(fresh):
    fresh.prefix = ["env", "--default-signal=HUP"]
    process = fresh.start_run(**RUN)
    fresh.measuring_on("v2")
    process.send_signal(signal.SIGHUP)
    assert process.wait(10) == -signal.SIGHUP
    detached = fresh("run", fresh.write(RUN), "--detach").stdout.strip()
    eventually(fresh.lab_process, lambda now: now is None)

    second, first = fresh.json("runs")
    assert second["id"] == detached
    assert whole(fresh.json("follow", detached)) and whole(fresh.json("show", first["id"]))
