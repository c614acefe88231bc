"""Extending a run to more repetitions."""

import json
import random

import pytest

from hoplab.errors import BadInput
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from tests.support.harness import CHAIN, rtt


def experiment(points, **keys):
    sweep = {"count": list(range(1, points + 1))}
    return load(json.dumps(CHAIN | {"measure": [rtt("$count")], "sweep": sweep} | keys))


def extended(first, repeat):
    stored = first.model_dump(mode="json", exclude_none=True)
    return Experiment.stored(stored | first.extension_to(repeat), to_run=True)


@pytest.mark.parametrize("seed", range(20))
def test_trials_keep_their_numbers_and_order_however_often_a_run_is_extended(seed):
    dice = random.Random(seed)
    until = {"until": {"within": "5%", "at_most": 6}} if seed % 2 else {}
    before = experiment(points := dice.randint(1, 4), repeat=dice.randint(1, 4), **until)
    for _ in range(3):
        after = extended(before, before.repeat + dice.randint(0, 5))
        order = after.trials(seed)
        assert order[: before.trial_count] == before.trials(seed)
        assert sorted(trial.index for trial in order) == list(range(after.trial_count))
        places = {(trial.point.params["count"], trial.repeat) for trial in order}
        assert len(places) == points * after.most_repeats
        assert all(after.point_of(trial.index) == trial.point for trial in order)
        before = after


def test_a_run_neither_shrinks_nor_outgrows_the_limit():
    with pytest.raises(BadInput, match="has 3 repetitions, and can only get more"):
        experiment(2, repeat=3).extension_to(2)
    with pytest.raises(BadInput, match="10,002 trials; the limit is 10,000"):
        experiment(2).extension_to(5001)
