"""Checks of parts that are each in order, but may not fit together."""

from collections.abc import Iterator, Mapping, Sequence

from hoplab.experiment.checker import Checker
from hoplab.experiment.experiment import Point
from hoplab.experiment.misbehave import idle_cheats
from hoplab.experiment.resolve import Placed
from hoplab.experiment.tree import Node
from hoplab.kinds.measurements.base import Overlapping
from hoplab.kinds.measurements.probing.timeline import Timeline
from hoplab.kinds.radios import Radio
from hoplab.model import limits
from hoplab.model.topology import Topology


def check_together(
    point: Point, places: Sequence[int], nodes: Mapping[str, Node], checker: Checker
) -> None:
    for role, why in idle_cheats(point.misbehave, point.topology, point.protocol, point.measure):
        checker.report(nodes["misbehave"].nearest((role,)), ("misbehave", role), why)
    named_links = {
        ("medium", "links"): [link.between for link in point.medium.links] if point.medium else [],
        ("radio", "bluetooth"): point.radio.bluetooth if point.radio else [],
    }
    for (section, key), pairs in named_links.items():
        for index, (one, other) in enumerate(pairs):
            if other not in point.topology.neighbours(one):
                message = f"{one} and {other} are not neighbours in the topology."
                checker.report(nodes[section].nearest((key, index)), (section, key, index), message)
    for number, incompatibility in _incompatibilities(point):
        index = places[number]
        checker.report(nodes["measure"].nearest((index,)), ("measure", index), incompatibility)


def _incompatibilities(point: Point) -> Iterator[tuple[int, str]]:
    after_timeline = False
    for index, step in enumerate(point.measure):
        if incompatibility := step.incompatibility(point.topology, point.radio or Radio()):
            yield index, incompatibility
        if step.joins and not index:
            yield index, "alongside joins the measurement before, and this is the first."
        elif step.joins and not isinstance(before := point.measure[index - 1], Overlapping):
            yield index, f"nothing can run alongside {before.type}."
        if after_timeline and (isinstance(step, Timeline) or not step.joins):
            yield index, "a trial ends with its one timeline. Move this up, or run it alongside."
        after_timeline |= isinstance(step, Timeline)


def check_routes(topology: Topology, placed: Placed, node: Node, checker: Checker) -> None:
    for index, step in placed:
        for source, destination in step.paths:
            route = topology.route(source, destination)
            if route and len(route) - 1 <= limits.HOPS:
                continue
            what = f"more than {limits.HOPS} hops" if route else "no route"
            message = f"the topology has {what} from {source} to {destination}. Add a link."
            checker.report(node.nearest((index,)), ("measure", index), message)
