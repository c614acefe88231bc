"""Intervals, expectations and a sweep's values, on made-up outcomes."""

import pytest

from hoplab.engine.analysis.intervals import estimate, estimate_level
from hoplab.engine.analysis.summary import RunFigures, labels, look_up
from hoplab.experiment.load import load
from hoplab.kinds.measurements.command import CommandFigures
from hoplab.kinds.measurements.probing.rtt import RttFigures
from hoplab.kinds.measurements.probing.timeline_figures import TimelineFigures
from hoplab.model.results.figures import SHARE
from hoplab.model.results.trial import Outcome
from hoplab.output.comparisons import plus_minus

PAIR = "name: x\nnodes: [a, b]\ntopology: {chain: [a, b]}\n"
RTT, TCP = "{type: rtt, from: a, to: b}", "{type: tcp, from: a, to: b}"


def outcome(*measurements):
    rest = {"error": None, "delivered_bytes": 0, "cost": None}
    return Outcome(status="succeeded", measurements=[each | rest for each in measurements])


def test_an_interval_stops_where_its_figure_does_but_a_difference_goes_on():
    wide = estimate([0.1, 0.9])
    assert wide.low < 0 and wide.high > 1
    assert estimate_level([0.1, 0.9], RttFigures.unit_of("rtt_ms.mean")) == wide.model_copy(
        update={"low": 0}
    )
    assert estimate_level([0.1, 0.9], TimelineFigures.unit_of("changes.1.loss")).high == 1
    assert estimate_level([-0.1, 0.9], CommandFigures.unit_of("metrics.offset.mean")).low < -1
    assert plus_minus([0.1, 0.9], 100, SHARE) == "50.0 (0 to 100)"

    experiment = load(
        PAIR + f"measure: [{RTT}]\nprotocol: $p\nsweep: {{p: [plain, pass]}}\nrepeat: 2"
    )
    outcomes = {n: outcome({"type": "rtt", "loss": loss}) for n, loss in enumerate([0, 0, 0, 0.5])}
    *_, loss = RunFigures(experiment, outcomes).summary()
    assert (loss.low, loss.high) == (0, 1) and loss.added.low < 0


@pytest.mark.parametrize("kinds", [[TCP, RTT], [RTT, TCP]])
def test_an_added_expectation_that_cannot_be_tested_is_missed(kinds):
    text = f"measure: [$m]\nsweep: {{m: [{', '.join(kinds)}]}}\nbaseline: {{m: {kinds[0][7:10]}}}\n"
    experiment = load(PAIR + text + "expect: [{figure: loss, added: true, below: 1}]")
    outcomes = {n: outcome({"type": kind[7:10], "loss": 0}) for n, kind in enumerate(kinds)}
    [only] = RunFigures(experiment, outcomes).expectations()
    assert (only.value, only.met) == (None, False)


def test_roles_with_dots_and_names_that_fold_alike_are_told_apart():
    nodes = {"a": {"cpu_seconds": 1}, "a.b": {"cpu_seconds": 2}, "Straße.1": {"cpu_seconds": 3}}
    found = [
        look_up({"nodes": nodes}, f"nodes.{role}.cpu_seconds") for role in ("a", "A.b", "straße.1")
    ]
    assert found == [1, 2, 3]
    stays = [{"role": "a", "total_ms": 1}, {"role": "a.b", "total_ms": 5}]
    assert look_up({"nodes": stays}, "nodes.a.b.total_ms") == 5
    assert look_up({"maß": 1, "mass": 2}, "mass") == 2


def test_a_name_stands_for_its_measurement():
    text = f"measure: [{RTT}, {RTT[:-1]}, name: Under.load}}]\n"
    experiment = load(PAIR + text + "expect: [{figure: loss, measure: under.load, below: 1}]")
    assert labels(experiment.points[0].measure) == ["rtt", "Under.load"]
    assert [each.measurement for each in RunFigures(experiment, {}).expectations()] == [1]


@pytest.mark.parametrize(
    ("part", "values", "params"),
    [
        ("services: [{roles: $v, run: [x]}]", "[b, [a, b]]", ["b", ["a", "b"]]),
        ("medium: {burst: $v}", "[low, high]", ["low", "high"]),
        ("medium: {reorder: $v}", "[false, true]", [False, True]),
        ("capture: $v", "[true, false, a]", [True, False, "a"]),
        ("medium: {queue: $v}", "[10, 20]", [10, 20]),
        ("protocol: $v", "[plain]", [{"type": "plain"}]),
    ],
)
def test_a_sweeps_value_is_not_rewritten(part, values, params):
    points = load(PAIR + f"measure: [{RTT}]\n{part}\nsweep: {{v: {values}}}").points
    assert [point.params["v"] for point in points] == params
