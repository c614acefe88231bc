from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import combinations, count, permutations
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hoplab.engine.schedule.bands import bands_of
from hoplab.engine.schedule.decide import claims_of, decide
from hoplab.engine.schedule.facts import (
    Booking,
    Candidate,
    FairShare,
    Hold,
    NodeSelector,
    Request,
    SchedulerState,
    folded,
)
from hoplab.engine.schedule.preview import preview
from hoplab.engine.schedule.spares import spares_for
from hoplab.engine.schedule.turns import MOST_OVERTAKEN
from hoplab.experiment.load import load
from hoplab.model.wire.abilities import TUN, Ability
from hoplab.model.wire.messages import Check, Inventory

NOW, HOUR, ANY = datetime(2031, 5, 17, 12, tzinfo=UTC), timedelta(hours=1), NodeSelector()


def node(number, virtual=False, absence=None, checks=(), **labels):
    inventory = Inventory(hardware={}, versions={}, checks=list(checks))
    return Candidate(UUID(int=number), f"n{number}", folded(labels), virtual, inventory, absence)


def nodes(how_many, **more):
    return [node(number, **more) for number in range(how_many)]


def request(number, *selectors, **more):
    return Request(
        UUID(int=number), {f"r{i}": selector for i, selector in enumerate(selectors)}, **more
    )


def holding(*numbers):
    return Hold(UUID(int=2**127), frozenset(UUID(int=n) for n in numbers), frozenset())


def started(queue, lab, **more):
    return [run.int for run in decide(queue, SchedulerState(NOW, lab, **more)).start]


def waits(asked, lab, **more):
    return decide([asked], SchedulerState(NOW, lab, **more)).waiting[asked.run]


def on_air(radio):
    text = "{name: x, nodes: [a, b], topology: {chain: [a, b]}, radio: %s, measure: [survey]}"
    text = text.replace("[survey]", "[{type: survey}]") % radio
    return NodeSelector(bands=frozenset(bands_of(load(text))["a"]))


def test_a_small_run_does_not_take_nodes_that_an_earlier_run_waits_for():
    queue = [request(1, ANY, ANY, ANY), request(2, ANY, ANY)]
    assert started(queue, nodes(3), running=[holding(2)]) == []
    assert waits(queue[0], nodes(3), running=[holding(2)]) == "n2 to be free (after run 80000000)"


def test_runs_share_a_lab_of_real_nodes_but_not_the_machine_of_virtual_ones():
    queue = [request(1, ANY, ANY), request(2, ANY, ANY)]
    assert started(queue, nodes(4)) == [1, 2]
    assert started(queue, nodes(4, virtual=True)) == [1]


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        ("{channel: 1}", "{channel: 6}", True),
        ("{channel: 1}", "{channel: 5}", False),
        ("{type: ibss}", "{type: mesh, channel: 6}", False),
        ("{channel: 36}", "{channel: 40}", True),
        ("{channel: 36}", "{type: existing}", False),
        ("{type: bluetooth}", "{channel: 11}", False),
        ("{type: bluetooth}", "{channel: 36}", True),
    ],
)
def test_runs_in_one_room_go_side_by_side_on_channels_that_do_not_overlap(one, other, together):
    queue = [request(1, *[on_air(one)] * 2), request(2, *[on_air(other)] * 2)]
    decision = decide(queue, SchedulerState(NOW, nodes(4, room="Attic")))
    assert (len(decision.start) == 2) == together
    assert all("the air in room attic" in why for why in decision.waiting.values())
    assert started(queue, [node(n, room=str(n % 2)) for n in range(4)]) == [1, 2]


def test_nodes_on_a_wire_take_no_air():
    wired = Check(ability="wifi", found=False, detail="eth0 is not Wi-Fi")
    queue = [request(number, *[on_air("{}")] * 2) for number in (1, 2)]
    assert started(queue, nodes(4, checks=[wired])) == [1, 2]


def test_a_run_waits_for_one_room_and_spans_two_only_if_it_must():
    lab = [node(n, room=str(n // 2)) for n in range(4)]
    assert started([request(1, ANY, ANY)], lab, running=[holding(0, 2)]) == []
    assert started([request(1, ANY, ANY, ANY)], lab) == [1]


def test_priority_goes_before_share_and_share_before_age():
    users = {"heavy": FairShare(used=100), "light": FairShare(), "large": FairShare(20, 100)}
    queue = [
        request(1, ANY, owner="light", priority="low"),
        request(2, ANY, owner="heavy"),
        request(3, ANY, owner="large"),
        request(4, ANY, owner="light", seconds=50),
        request(5, ANY, owner="light"),
        request(6, ANY, owner="heavy", priority="high"),
    ]
    assert started(queue, nodes(6), users=users) == [6, 4, 3, 5, 2, 1]


@given(st.data())
def test_an_endless_stream_of_urgent_small_runs_cannot_starve_a_large_one(data):
    lab, numbers = nodes(4), count(2)
    queue, running = [request(1, *[ANY] * 4, owner="large", priority="low")], [holding(0)]
    for _ in range(MOST_OVERTAKEN + 8):
        queue += [request(next(numbers), ANY, owner="many", priority="high") for _ in range(2)]
        decision = decide(queue, SchedulerState(NOW, lab, running))
        if UUID(int=1) in decision.start:
            assert queue[0].overtaken >= MOST_OVERTAKEN
            return
        running += [
            holding(nodes_by_role["r0"].id.int) for nodes_by_role in decision.start.values()
        ]
        running.pop(data.draw(st.integers(0, len(running) - 1)))
        queue = [
            replace(each, overtaken=each.overtaken + decision.overtaken.get(each.run, 0))
            for each in queue
            if each.run not in decision.start
        ]
    raise AssertionError("it never started")


def test_a_reservation_keeps_out_the_runs_that_would_still_be_going():
    bookings = [Booking(UUID(int=0), "owner", NOW + HOUR, NOW + 2 * HOUR)]
    assert started([request(1, ANY, seconds=3000)], nodes(1), bookings=bookings) == [1]
    long = request(1, ANY, seconds=4000)
    why = waits(long, nodes(1), bookings=bookings)
    assert why.startswith("owner's reservation of n0 to end at 2031-05-17 14:00 UTC, which starts")
    assert started([replace(long, owner="owner")], nodes(1), bookings=bookings) == [1]
    assert started([long], nodes(2), bookings=bookings) == [1]


@pytest.mark.parametrize("absence", ["offline", "drained", "quarantined"])
def test_a_run_that_waits_for_an_absent_node_says_so_and_holds_nothing(absence):
    lab, queue = [node(0), node(1, absence=absence)], [request(1, ANY, ANY), request(2, ANY)]
    assert started(queue, lab) == [2]
    assert absence.replace("offline", "come online") in waits(queue[0], lab)


def test_what_no_enrolled_node_can_do_is_refused_and_a_passing_state_is_awaited():
    lab = nodes(1, checks=[Check(ability="tun", found=False, detail="no root", fix="sudo")])
    queue = [
        request(1, NodeSelector(labels=folded({"model": "pi4"}))),
        request(2, NodeSelector(needs=frozenset({TUN}))),
        request(3, NodeSelector(virtual=True)),
        request(4, NodeSelector(needs=frozenset({Ability("battery")}))),
    ]
    decision = decide(queue, SchedulerState(NOW, lab))
    labelled, unable, virtual = decision.refused.values()
    assert "role r0 (model=pi4). Enrolled: n0" in labelled and "(virtual)" in virtual
    assert "n0 lacks tun (no root; fix: sudo)" in unable
    assert list(decision.waiting.values()) == ["n0 to be unplugged"]


LABELS = st.dictionaries(st.sampled_from(["x", "room"]), st.sampled_from("01"))
BANDS = st.sampled_from([on_air(f"{{channel: {channel}}}").bands for channel in (1, 4, 6)])
WISHES = st.lists(
    st.builds(NodeSelector, labels=LABELS.map(folded), bands=BANDS), min_size=1, max_size=4
)


@given(st.lists(LABELS, max_size=5), WISHES)
def test_a_run_starts_exactly_when_some_assignment_fits(offered, selectors):
    lab = [node(number, **labels) for number, labels in enumerate(offered)]

    def fits(nodes_by_role):
        return all(
            selector.labels <= each.labels
            for selector, each in zip(selectors, nodes_by_role, strict=True)
        )

    decision = decide([request(1, *selectors)], SchedulerState(NOW, lab))
    assert bool(decision.start) == any(map(fits, permutations(lab, len(selectors))))
    assert bool(decision.refused) != bool(decision.start)
    for nodes_by_role in decision.start.values():
        assert fits(list(nodes_by_role.values())) and len(set(nodes_by_role.values())) == len(
            selectors
        )


@given(st.lists(LABELS, min_size=4, max_size=10), st.lists(WISHES, max_size=6))
def test_runs_that_start_together_share_neither_a_node_nor_the_air(offered, asked):
    lab = [node(number, **labels) for number, labels in enumerate(offered)]
    queue = {
        UUID(int=n): request(n, *selectors, owner=str(n % 2)) for n, selectors in enumerate(asked)
    }
    decision = decide(list(queue.values()), SchedulerState(NOW, lab))
    assert sorted([*decision.start, *decision.waiting, *decision.refused]) == list(queue)
    for (run, nodes_by_role), (other, its) in combinations(decision.start.items(), 2):
        assert not set(nodes_by_role.values()) & set(its.values())
        theirs = claims_of(queue[other], its)
        assert not any(a.collides(b) for a in claims_of(queue[run], nodes_by_role) for b in theirs)


@pytest.mark.parametrize(
    ("step", "may_end_early"),
    [("{type: rtt, from: a, to: b}", False), ("{type: command, role: a, run: [sleep, '1']}", True)],
)
def test_a_previews_time_is_an_upper_bound_if_a_step_may_end_early(step, may_end_early):
    text = f"{{name: x, nodes: [a, b], topology: {{chain: [a, b]}}, measure: [{step}]}}"
    assert preview(load(text), None).is_upper_bound is may_end_early


def test_a_spare_is_free_able_and_labelled_as_the_node_that_it_replaces():
    unable = [Check(ability="filter", found=True, detail="")]
    lab = [
        *(node(number, absence="offline", model="pi4") for number in (0, 1)),
        node(2, model="pi3"),
        node(3, model="pi4", room="attic"),
        node(4, model="pi4", absence="drained"),
        node(5, model="pi4", checks=unable),
        node(6, model="pi4", virtual=True),
        *(node(number, model="pi4") for number in (7, 8, 9)),
    ]
    asked = request(1, *[NodeSelector(needs=frozenset([TUN]))] * 2, seconds=7200, owner="a")
    booked = [Booking(UUID(int=8), "b", NOW + HOUR, NOW + 2 * HOUR)]
    state = SchedulerState(NOW, lab, [holding(0, 1, 7)], booked)
    spares = spares_for(asked, {"r0": UUID(int=0), "r1": UUID(int=1)}, state)
    assert {role: spare.name for role, spare in spares.items()} == {"r0": "n9"}
