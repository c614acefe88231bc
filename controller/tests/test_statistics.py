"""Intervals must hold the truth 95 times in 100, on data whose truth is known."""

import numpy as np
import pytest

from hoplab.engine.analysis.intervals import estimate, is_narrow, unpaired_difference
from hoplab.engine.analysis.summary import RunFigures, look_up
from hoplab.experiment.expect import LEAST_REPEATS_BEFORE_STOPPING
from hoplab.experiment.load import load
from hoplab.model.results.trial import MeasurementResult, Outcome
from hoplab.model.statistics import distribution

ROUNDS = 2000
EXPERIMENT = """\
name: x
nodes: [a, b]
topology: {chain: [a, b]}
protocol: $protocol
measure: [{type: rtt, from: a, to: b, size: $size}]
sweep: {size: [64, 1024], protocol: [plain, scp]}
repeat: 3
"""


def coverage(draw, truth):
    random = np.random.default_rng(1)
    found = [draw(random) for _ in range(ROUNDS)]
    return np.mean([each.low <= truth <= each.high for each in found])


@pytest.mark.parametrize("repeats", [2, 3, 10])
def test_intervals_cover_when_skewed_packets_share_their_trials_luck(repeats):
    def draw(random):
        luck = random.normal(10, 1, (repeats, 1))
        return estimate(list((luck + random.exponential(2, (repeats, 50))).mean(axis=1)))

    assert coverage(draw, 12) == pytest.approx(0.95, abs=0.015)


def test_an_interval_over_packets_would_not():
    def draw(random):
        return estimate(list((random.normal(10, 1, (3, 1)) + random.normal(0, 1, (3, 50))).flat))

    assert coverage(draw, 10) < 0.4


def test_differences_between_runs_cover_with_unequal_spread():
    def draw(random):
        return unpaired_difference(list(random.normal(5, 3, 5)), list(random.normal(4, 1, 8)))

    assert coverage(draw, 1) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("spread", [0.01, 0.03, 0.05])
def test_stopping_when_narrow_costs_little_coverage(spread):
    def draw(random):
        values = list(random.normal(1, spread, 30))
        stops = range(LEAST_REPEATS_BEFORE_STOPPING, 30)
        return estimate(values[: next((n for n in stops if is_narrow(values[:n], 0.02)), 30)])

    assert coverage(draw, 1) > 0.89


def figures(medians, more=""):
    def outcome(median):
        times = distribution([median]).model_dump()
        probes = MeasurementResult(
            type="rtt", error=None, delivered_bytes=1, cost=None, rtt_ms=times
        )
        return Outcome(status="succeeded" if median else "failed", measurements=[probes])

    return RunFigures(load(EXPERIMENT + more), dict(enumerate(map(outcome, medians))))


def test_pairing_cancels_drift_and_leaves_failed_trials_out():
    found = figures([1, 11, 21, 41.9, 52, 62.1, 5, 0, 25, 7, 17, 27])
    rows = [row for row in found.summary() if row.figure == "rtt_ms.median"]
    assert [row.added and (row.added.n, round(row.added.mean)) for row in rows] == [
        None,
        (3, 41),
        None,
        (2, 2),
    ]
    assert rows[1].added.high - rows[1].added.low < 0.5 < 40 < rows[1].high - rows[1].low
    assert rows[3].baseline == {"size": 1024, "protocol": {"type": "plain"}}


def test_a_baseline_can_be_any_variable():
    assert load(EXPERIMENT + "baseline: {size: 1024}").baselines == {0: 2, 1: 3}


def test_expectations_take_units_and_miss_what_was_not_measured():
    expect = """expect:
      - {figure: rtt_ms.median, where: {protocol: plain}, below: 0.002 s}
      - {figure: RTT_ms.median, where: {size: 64}, added: true, above: 3, below: 5ms}
    """
    found = figures([1, 2, 3, 6, 6, 6, 0, 0, 0, 9, 9, 9], expect).expectations()
    assert [(each.value, each.met) for each in found] == [(2, True), (None, False), (4, True)]


def test_paths_pass_dotted_roles_and_lists():
    stays = [{"role": "a", "way": "out", "ms": 1}, {"role": "a", "way": "back", "ms": 3}]
    data = {"pi.1": {"cpu": 2}, "stays": stays}
    paths = ["pi.1.cpu", "stays.a.ms", "stays.a.back.ms", "stays.b.ms", "pi.1", "pi.1.cpu.x"]
    assert [look_up(data, path) for path in paths] == [2, 2, 3, None, None, None]
