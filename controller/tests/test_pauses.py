"""What is said of a run that was not measured in one go, on made-up trials."""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta

from hoplab.engine.analysis.pauses import pause_warnings
from hoplab.engine.analysis.summary import concluded
from hoplab.experiment.load import load
from hoplab.model.results.run import RunResult
from hoplab.model.results.versions import ANALYSIS
from hoplab.model.statistics import distribution
from hoplab.output import recovery
from tests.support.harness import CHAIN, rtt

START = datetime(2031, 5, 17, tzinfo=UTC)
SWEEP = {"protocol": "$p", "sweep": {"p": ["plain", "pass"]}, "repeat": 8, "measure": [rtt()]}
EXPERIMENT = load(json.dumps(CHAIN | SWEEP))


def run(pause_at, shift=0.0, *, resumed=True, idle=0, seed=0, earlier_analysis=ANALYSIS):
    """The trials from the position `pause_at` on are of a second attempt, and `shift` slower."""
    dice, trials = random.Random(seed), []
    for position, trial in enumerate(EXPERIMENT.trials(1)):
        is_later = position >= pause_at
        at = START + timedelta(seconds=position + idle * is_later)
        median = dice.gauss(10, 0.1) + shift * is_later
        figures = {"type": "rtt", "rtt_ms": dict(distribution([median]))}
        trials.append(
            {"index": trial.index, "position": position, "repeat": trial.repeat, "protocol": {}}
            | {"params": trial.point.params, "started_at": at, "finished_at": at}
            | {"status": "succeeded", "attempt": int(is_later)}
            | {"analysis": ANALYSIS if is_later else earlier_analysis}
            | {"measurements": [figures | {"error": None, "delivered_bytes": 0, "cost": None}]}
        )
    resumption = {"attempt": 1, "by": "admin", "at": START, "ended_at": START, "repeat": 4}
    return RunResult.model_validate(
        dict.fromkeys(["error", "waiting_for", "started_at", "finished_at"])
        | {"id": uuid.uuid4(), "name": "x", "status": "succeeded", "created_at": START, "seed": 1}
        | {"trials_planned": 16, "trials_finished": 16, "controller_version": "", "nodes": {}}
        | {"warnings": [], "trials": trials, "experiment": EXPERIMENT.model_dump(mode="json")}
        | {"resumptions": [resumption | {"status": "succeeded", "error": None}] * resumed}
    )


def test_a_pause_between_repetitions_that_changes_nothing_is_rarely_warned_of():
    assert sum(bool(pause_warnings(run(8, seed=seed))) for seed in range(100)) <= 10


def test_a_shift_across_a_pause_is_named_and_leaves_the_pairs_alone():
    [warning] = pause_warnings(shifted := run(8, shift=5))
    assert warning.count("rtt rtt_ms.median from ") == 2 and " to 15.0" in warning
    added = next(row.added for row in concluded(shifted).summary if row.added)
    assert added.n == 8 and -0.3 < added.low < added.high < 0.3
    assert "extended from 4 to 8 repetitions" in " ".join(recovery.sentences(shifted))


def test_a_pair_that_a_pause_or_a_long_wait_splits_is_counted():
    assert pause_warnings(run(1))[0].startswith("in 1 of 8 pairs with the baseline")
    assert pause_warnings(run(1, resumed=False, idle=600)) == pause_warnings(run(1))
    assert pause_warnings(run(1, resumed=False, idle=30)) == []


def test_trials_of_two_analyses_are_not_mixed_unseen():
    [warning] = pause_warnings(run(2, earlier_analysis=1))
    assert f"judged by the analyses 1 and {ANALYSIS}" in warning
