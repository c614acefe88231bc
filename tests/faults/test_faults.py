"""Seeded faults at random moments. `make faults` injects 200; HOPLAB_FAULT_SEED picks others."""

import contextlib
import json
import os
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.support.faults import checks
from tests.support.faults.injections import FAULTS, repeat_uploads
from tests.support.faults.stand import NAMES, Stand
from tests.support.harness import Hoplab, eventually, flow, rtt

pytestmark = pytest.mark.slow
COUNT = int(os.environ.get("HOPLAB_FAULTS", len(FAULTS)))
SEED = int(os.environ.get("HOPLAB_FAULT_SEED", 1))
PROBES = rtt(20, "10ms")
STREAM = flow("udp", rate="1Mbit/s", size=500, duration="1s", tool="iperf3")
EXPERIMENT = {
    "name": "faults",
    "nodes": list("abd"),
    "topology": {"chain": list("abd")},
    "protocol": "$protocol",
    "measure": "$measure",
    "sweep": {"protocol": ["plain", "scp"], "measure": [[PROBES], [PROBES, STREAM]]},
}


@pytest.fixture(scope="module")
def stand():
    # Short enough for the paths of Unix sockets.
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Stand(Path(folder))) as made:
        yield made
        assert "Traceback" not in (log := (made.folder / "serve.log").read_text()), log[-5000:]


def submit(stand, seed, server=0):
    return stand.servers[server].post("runs", source=json.dumps(EXPERIMENT | {"seed": seed}))["id"]


def settle(stand, run, cause, earlier):
    result = checks.ended(stand, run, cause, earlier)
    checks.nodes_are_as_before_and_free(stand)
    checks.every_sample_is_stored_once(stand, run)
    return result


@pytest.mark.timeout(120 + 30 * COUNT)
def test_no_fault_loses_a_sample_hangs_a_run_or_leaves_a_node_changed(stand):
    started = time.monotonic()
    checks.ended(stand, submit(stand, 0), None, {"trials": []})
    usual, tally = time.monotonic() - started, Counter()
    for number in range(COUNT):
        # Each kind equally often, and each fault with dice of its own.
        fault, cause = list(FAULTS.items())[number % len(FAULTS)]
        dice = random.Random(f"{SEED}:{number}")
        run = submit(stand, dice.randrange(100), dice.randrange(2))
        # A run that has ended uploads nothing that could be repeated.
        time.sleep(moment := dice.uniform(0, 0.9 * usual) * (fault is not repeat_uploads))
        print(f"fault {number} of seed {SEED}: {fault.__name__} after {moment:.2f} s", flush=True)
        earlier = stand.get(f"runs/{run}")
        fault(stand, run, dice)
        result = settle(stand, run, cause, earlier)
        resumed = any("resumed" in warning for warning in result["warnings"])
        tally[fault.__name__, "resumed" if resumed else result["status"]] += 1
        for name in NAMES:
            stand.servers[0].post(f"nodes/{name}/resume")
    for (fault, end), times in sorted(tally.items()):
        print(f"{fault:18}{end:11}{times:4}")
    print(f"{len(stand.tap.acknowledged)} batches acknowledged, {stand.tap.repeats} repeated")
    assert stand.tap.repeats > 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGSTOP], ids=["stopped", "frozen"])
def test_a_second_controller_takes_over_and_the_first_cannot_interfere(stand, how):
    other, leader = stand.servers = sorted(stand.servers, key=lambda each: each is stand.leader)
    run = other.post("runs", source=json.dumps(EXPERIMENT | {"repeat": 2}))["id"]
    eventually(lambda: stand.get(f"runs/{run}/progress")["trials_finished"])
    earlier = stand.get(f"runs/{run}")
    leader.process.send_signal(how)
    eventually(lambda: stand.leader, lambda now: now is other)
    if how == signal.SIGSTOP:
        leader.process.send_signal(signal.SIGCONT)
    else:
        assert leader.process.wait(30) == 0
        stand.servers[1] = stand.serve(leader.port)
    result = settle(stand, run, None, earlier)
    assert "was resumed" in result["warnings"][0] and len(result["trials"]) == 8
    assert stand.servers[1].get(f"runs/{run}") == result and stand.leader is other


def test_a_controller_with_other_keys_is_turned_away(stand, tmp_path):
    options = ["--listen=127.0.0.1:0", f"--database-url={stand.database}"]
    assert "other keys or tokens" in Hoplab(tmp_path)("serve", *options, status=1).stderr
    assert stand.get("me")["name"] == "admin"
