from itertools import permutations
from uuid import UUID

from hypothesis import given
from hypothesis import strategies as st

from hoplab.schedule import Candidate, Request, decide
from hoplab.spec.experiment import NodeChoice


def node(number, virtual=False, **labels):
    return Candidate(UUID(int=number), f"n{number}", labels, virtual)


def request(number, *choices, virtual=False):
    roles = {f"r{index}": NodeChoice(**choice) for index, choice in enumerate(choices)}
    return Request(UUID(int=number), roles, virtual)


def test_a_small_run_does_not_take_nodes_that_an_earlier_run_waits_for():
    nodes = [node(1), node(2), node(3)]
    decision = decide([request(1, {}, {}, {}), request(2, {}, {})], nodes, {UUID(int=3)})
    assert decision.start == {}
    assert len(decision.waiting) == 2


def test_runs_share_a_lab_of_real_nodes_but_not_the_machine_of_virtual_ones():
    queue = [request(1, {}, {}), request(2, {}, {})]
    assert len(decide(queue, [node(n) for n in range(4)], set()).start) == 2
    assert len(decide(queue, [node(n, virtual=True) for n in range(4)], set()).start) == 1


def test_virtual_nodes_stand_in_only_when_asked_to():
    nodes, picky = [node(1, virtual=True)], {"labels": {"model": "pi4"}}
    assert decide([request(1, picky, virtual=True)], nodes, set()).start
    assert "model=pi4" in decide([request(1, picky)], nodes, set()).waiting[UUID(int=1)]


LABELS = st.dictionaries(st.sampled_from("xy"), st.sampled_from("01"))


@given(st.lists(LABELS, max_size=5), st.lists(LABELS, min_size=1, max_size=4))
def test_a_run_starts_exactly_when_some_assignment_fits(offered, wanted):
    nodes = [node(number, **labels) for number, labels in enumerate(offered)]

    def fits(cast):
        return all(w.items() <= n.labels.items() for w, n in zip(wanted, cast, strict=True))

    started = decide([request(1, *({"labels": labels} for labels in wanted))], nodes, set()).start
    assert bool(started) == any(map(fits, permutations(nodes, len(wanted))))
    for cast in started.values():
        assert fits(list(cast.values()))
        assert len({chosen.id for chosen in cast.values()}) == len(wanted)
