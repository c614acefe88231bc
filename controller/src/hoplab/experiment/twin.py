"""A saved survey, as the links of a topology and the losses of a medium."""

from collections.abc import Mapping
from itertools import permutations

from hoplab.experiment.graphs import Graph
from hoplab.model.medium import LinkQuality
from hoplab.model.problems import quoted
from hoplab.model.section import fold

Losses = dict[tuple[str, str], float]


def losses_by_role(graph: Graph, node_of: Mapping[str, str]) -> Losses:
    """For every sender and receiver among the roles. `node_of` gives each role's node."""
    if graph.losses is None:
        raise ValueError("it has no losses. Give a file that `hoplab survey -o` wrote.")
    surveyed = {fold(name): name for name in graph.roles}
    for role, node in node_of.items():
        if fold(node) not in surveyed:
            fix = f"Name one, as in {{{role}: {{name: {graph.roles[0]}}}}}"
            raise ValueError(f"it has no node {quoted(node)} for role {role}. {fix}.")
    names = {role: surveyed[fold(node)] for role, node in node_of.items()}
    return {(a, b): graph.losses.get((names[a], names[b]), 1.0) for a, b in permutations(names, 2)}


def links_of(losses: Losses) -> dict[str, list[list[str]]]:
    """The topology's `links` and `one_way`."""
    heard = [pair for pair, loss in losses.items() if loss < 1]
    both = {frozenset(pair): list(pair) for pair in reversed(heard) if losses[pair[::-1]] < 1}
    if not both:
        raise ValueError("no two of its nodes hear each other.")
    one_way = [list(pair) for pair in heard if frozenset(pair) not in both]
    return {"links": list(both.values())[::-1], "one_way": one_way}


def qualities_of(losses: Losses) -> list[LinkQuality]:
    return [
        LinkQuality.model_validate({"from": sender, "to": receiver, "loss": f"{loss:.6f}"})
        for (sender, receiver), loss in losses.items()
        if loss
    ]
