"""Time lines of many changes, and the proof that samples them."""

import json

import pytest

from hoplab.engine.analysis.sampled_proof import judge_schedule
from hoplab.experiment.load import load
from hoplab.kinds.measurements.changing_links import outages
from hoplab.model.problems import InvalidExperiment
from hoplab.model.schedule import LinkSchedule
from hoplab.model.wire.schedule import ScheduleReport
from tests.support.plans import plans_of

CHAIN = {"name": "x", "nodes": list("abc"), "topology": {"chain": list("abc")}}
# a and b hear each other for the first ten seconds, and b and c always.
SCHEDULE = LinkSchedule(tuple("abc"), [(0, 1), (1, 2)], [(10_000, 0, 1)])
TIMES = range(125, 20_000, 250)


def timeline(events, seconds=10, **more):
    step = {"type": "timeline", "from": "a", "to": "c", "duration": f"{seconds}s", "events": events}
    return load(json.dumps(CHAIN | {"measure": [step | more]}))


def test_thousands_of_events_become_one_schedule():
    events = [{"at": f"{50 * n}ms", ("restore", "cut")[n % 2]: ["b", "c"]} for n in range(1, 4001)]
    plans = plans_of(experiment := timeline(events, 201, delay="1s"))
    assert not experiment.points[0].phases
    assert plans["a"].schedule.changes == [(1000 + 50 * n, 1, 2) for n in range(1, 4001)]


def test_a_stop_takes_the_links_and_a_loss_goes_to_its_receiver():
    events = [
        {"at": "500ms", "loss": "20%", "from": "a", "to": "b"},
        {"at": "1s", "stop": "b"},
        {"at": "2s", "start": "b"},
    ]
    plans = plans_of(timeline(events))
    assert plans["b"].schedule.changes == [(1000, 0, 1), (1000, 1, 2), (2000, 0, 1), (2000, 1, 2)]
    assert [(x.at_ms, x.sender, x.loss) for x in plans["b"].schedule.losses] == [(500, 0, 0.2)]
    assert not plans["a"].schedule.losses
    assert [plans[role].steps[2].task.daemon_turns_ms for role in "ab"] == [[], [1000, 2000]]


def test_a_few_changes_keep_their_own_proofs_and_a_seed_each():
    events = [{"at": "1s", "loss": "20%", "from": "a", "to": "b"}, {"at": "2s", "cut": ["b", "c"]}]
    plans = plans_of(timeline(events))
    first, second = (phase.network for phase in plans["b"].steps[2].task.phases)
    assert not plans["b"].schedule and [n.loss for n in first.neighbours] == [0.2, 0]
    assert None is not first.loss_seed != second.loss_seed
    assert plans["a"].steps[2].task.phases[0].network.neighbours[0].loss == 0


@pytest.mark.parametrize(
    ("events", "complaint"),
    [
        ([{"at": "1s", "stop": "b"}, {"at": "1020ms", "start": "b"}], "50ms or more apart"),
        ([{"at": "100ms", "cut": ["a", "c"]}], "cannot cut a–c at 100ms"),
        ([{"at": "1s", "loss": 1, "from": "a"}], "`from` goes with one other role"),
        ([{"at": "1s", "loss": 1, "from": "a", "to": "c"}], "there is no such link"),
    ],
)
def test_mistakes_are_named(events, complaint):
    with pytest.raises(InvalidExperiment, match=complaint):
        timeline(events)


def test_real_nodes_filter_a_one_way_loss_as_it_would_be_after_the_retries():
    medium = {"type": "802.11g", "retries": 1, "links": [{"from": "a", "to": "b", "loss": "30%"}]}
    measure = [{"type": "rtt", "from": "a", "to": "c"}]
    plans = plans_of(load(json.dumps(CHAIN | {"medium": medium, "measure": measure})))
    [loss] = plans["b"].schedule.losses
    assert (loss.sender, loss.loss, loss.broadcast_loss) == (0, pytest.approx(0.09), 0.3)


def reports(hears=lambda sender, listener, at: SCHEDULE.is_up(sender, listener, at, at), lag=0):
    def report(listener):
        senders = [(s, at) for s in range(3) for at in TIMES if s != listener]
        heard = [(s, at, at + lag, at + lag) for s, at in senders if hears(s, listener, at)]
        return ScheduleReport(
            steps=[], until_ms=20_000, late_ms=1, filter_intact=True, sent=[*TIMES], heard=heard
        )

    return {role: report(place) for place, role in enumerate("abc")}


def test_links_that_follow_their_schedule_are_proven():
    proof, faults = judge_schedule(SCHEDULE, [], reports(lag=20))
    assert (faults, proof.changes, proof.probes, proof.apart_ms) == ([], 1, 240, 20)
    # The probes near the change and the end tell nothing.
    assert (proof.expected, proof.heard, proof.blocked) == (2 * (79 + 39), 236, 2 * (79 + 38))


def test_a_link_that_stays_is_a_leak():
    _, faults = judge_schedule(SCHEDULE, [], reports(lambda a, b, _: abs(a - b) == 1))
    assert [(fault.kind, fault.roles) for fault in faults] == [("leak", [*"ab"]), ("leak", [*"ba"])]
    assert faults[0].message == "at 10.1 s, a hears b, which is not its neighbour"


def test_a_link_that_dies_is_found_and_one_that_loses_half_is_not():
    def hears(works):
        return lambda a, b, at: SCHEDULE.is_up(a, b, at, at) and ((a, b) != (2, 1) or works(at))

    [fault] = judge_schedule(SCHEDULE, [], reports(hears(lambda at: at < 5000)))[1]
    assert (fault.kind, fault.roles) == ("dead_link", ["b", "c"])
    proof, faults = judge_schedule(SCHEDULE, [], reports(hears(lambda at: at % 500 < 250)))
    assert not faults and proof.expected - proof.heard == 39


def test_an_outage_is_three_lost_in_a_row():
    assert outages(((mark == "+", 0.1) for mark in "---+--+-+----"), 0.3) == pytest.approx(
        [0.3, 0.4]
    )
