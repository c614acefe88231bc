"""What is said of many trials' proofs must hold for all of them, and not only for the first."""

from itertools import pairwise

from hoplab.model.results.proof import Proof, TopologyResult
from hoplab.model.results.trial import TrialResult
from hoplab.output.terminal.proof import render_proofs
from hoplab.output.topology import proof_views


def trial(route, nodes="abcd", hops=None, changes=0, **topology):
    count = len(route) - 1
    path = {"from": route[0], "to": route[-1], "route": list(route), "hops_back": count}
    proof = Proof(
        heard={node: {} for node in nodes},
        dropped={node: {} for node in nodes},
        paths=[path | {"hops": hops or count}],
    )
    proven = TopologyResult(
        verified=True,
        links=list(pairwise(nodes)),
        before=proof,
        during=[proof] * changes,
        after=proof,
        **topology,
    )
    return TrialResult.model_construct(index=0, topology=proven)


def brief(*trials):
    return [str(line) for line in render_proofs(trials, details=False) if line]


def test_a_sweep_of_destinations_lists_each_path_once():
    assert brief(*map(trial, ["ab", "ab", "abc", "abc", "abcd", "abcd"])) == [
        "Topology proven before and after 6 of 6 trials",
        "a > b: 1 hop measured each way",
        "a > b > c: 2 hops measured each way",
        "a > b > c > d: 3 hops measured each way",
    ]


def test_a_detour_in_a_later_trial_is_shown():
    assert "a to c: 3 hops out and 2 back, where 2 would do" in brief(
        trial("abc"), trial("abc", hops=3)
    )


def test_weaker_enforcement_in_a_later_trial_is_shown():
    for nodes in ("abcd", "abc"):
        lines = brief(trial("ab"), trial("ab", nodes, enforcement="neighbour-filter"))
        assert lines[1].startswith("Weaker enforcement")


def test_time_lines_of_several_lengths_give_the_range_of_their_changes():
    assert brief(trial("ab", changes=2))[-1].endswith("time line (2)")
    assert brief(trial("ab"), trial("ab", changes=3))[-1].endswith("time line (0 to 3)")


def test_paths_beyond_the_list_are_counted():
    nodes = "abcdefghijklmnopq"
    [view] = proof_views([trial(nodes[:end], nodes) for end in range(3, 18)])
    assert view.paths[12:] == ["And 3 more in the result's JSON"]
