"""Seeded faults in real runs. CI injects one of each kind, and `make faults` 1,000."""

import contextlib
import os
import random
import re
import signal

import pytest

from tests.support.faults import checks
from tests.support.faults.campaign import Campaign, Lane, kind_of
from tests.support.faults.case import PROBES_START, Case
from tests.support.faults.injections import FAULTS
from tests.support.faults.injections.freezes import frozen
from tests.support.harness import ROOT, Hoplab, eventually

pytestmark = pytest.mark.slow
COUNT = int(os.environ.get("HOPLAB_FAULTS", len(FAULTS)))
FIRST = int(os.environ.get("HOPLAB_FIRST_FAULT", 0))
SEED = int(os.environ.get("HOPLAB_FAULT_SEED", 1))
KINDS = os.environ.get("HOPLAB_FAULT_KINDS", "")
LANES = int(os.environ.get("HOPLAB_FAULT_LANES", 4))


@pytest.fixture(scope="module")
def lane():
    with contextlib.closing(Lane()) as made:
        yield made


@pytest.mark.timeout(600 + 30 * COUNT)
def test_a_fault_costs_at_most_a_trial_and_leaves_nothing_behind(lane):
    numbers = [n for n in range(FIRST, FIRST + COUNT) if re.search(KINDS, kind_of(n))]
    assert numbers, f"no fault's kind matches {KINDS}"
    campaign = Campaign(SEED, numbers, ROOT / "build/faults")
    with contextlib.ExitStack() as others:
        more = [others.enter_context(contextlib.closing(Lane())) for _ in range(LANES - 1)]
        try:
            campaign.run([lane, *more])
        finally:
            print(campaign.table())
    if campaign.failures:
        pytest.fail("\n\n".join(campaign.failures), pytrace=False)
    assert sum(counts["met a run"] for counts in campaign.tally.values()) == len(numbers)


@pytest.mark.parametrize("how", ["stopped", "frozen"])
def test_a_second_controller_takes_over_and_the_first_cannot_interfere(lane, how):
    stand = lane.stand
    leader, other = stand.leader, stand.standby
    case = Case(stand, random.Random(0), repeat=2)
    stand.tap.await_progress(case.run, (1, PROBES_START))
    case.note_finished_trials()
    case.strike(how)
    if how == "frozen":
        with frozen([leader.process.pid]):
            eventually(lambda: stand.leader is other)
    else:
        leader.process.send_signal(signal.SIGTERM)
        eventually(lambda: stand.leader is other)
        assert leader.process.wait(30) == 0
        stand.replace([leader])
    result = checks.everything(case)
    assert case.finished and checks.retries_since_the_fault(case, result)
    assert stand.standby.get(f"runs/{case.run}") == result and stand.leader is other


def test_a_controller_with_other_keys_is_turned_away(lane, tmp_path):
    options = ["--listen=127.0.0.1:0", f"--database-url={lane.stand.database}"]
    assert "other keys or tokens" in Hoplab(tmp_path)("serve", *options, status=1).stderr
    assert lane.stand.get("me")["name"] == "admin"
