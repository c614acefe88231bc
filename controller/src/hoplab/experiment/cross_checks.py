"""Checks of parts that are each in order, but may not fit together."""

from collections.abc import Iterator, Mapping, Sequence

from hoplab.experiment.checker import Checker
from hoplab.experiment.experiment import Point
from hoplab.experiment.misbehave import idle_cheats
from hoplab.experiment.movement import mistakes
from hoplab.experiment.resolve import Placed
from hoplab.experiment.tree import Node
from hoplab.kinds.measurements.base import Overlapping
from hoplab.kinds.measurements.interfaces import ChangesTopology, Restricted
from hoplab.kinds.radios.section import Radio
from hoplab.kinds.routing import ROUTINGS
from hoplab.model import limits
from hoplab.model.topology import Topology


def check_together(
    point: Point, places: Sequence[int], nodes: Mapping[str, Node], checker: Checker
) -> None:
    for path, why in mistakes(point, list((checker.roles or {}).values())):
        checker.report(nodes[str(path[0])].nearest(path[1:]), path, why)
    if point.daemon and point.ip == 6 and not point.daemon.kind.has_ipv6:
        able = ", ".join(name for name, kind in ROUTINGS.items() if kind.has_ipv6)
        why = f"{point.daemon.type} routes only IPv4. For IPv6, use one of: {able}."
        checker.report(nodes["routing"], ("routing",), why)
    if point.protocol.settings and not point.counts_hops:
        why = f"a daemon of layer 2 relays by itself, so no relay would run {point.protocol.type}."
        checker.report(nodes["routing"], ("routing",), f"{why} Use protocol plain.")
    if "overhear" in point.protocol_events and not (point.medium and point.medium.overhear):
        why = "nodes get no frames of others. Add a medium with overhear: true."
        checker.report(nodes["protocol"].nearest(("events",)), ("protocol", "events"), why)
    for why in _of_backbone(point):
        checker.report(nodes["backbone"], ("backbone",), why)
    fixed = None if point.has_many_changes or point.observes_routes else point.topology
    for role, why in idle_cheats(point.misbehave, fixed, point.protocol, point.measure):
        checker.report(nodes["misbehave"].nearest((role,)), ("misbehave", role), why)
    links = point.medium.links if point.medium and not point.mobility else []
    named_links: dict[tuple[str, str], Sequence[Sequence[str]]] = {
        ("medium", "links"): [link.directions[0] for link in links],
        ("radio", "bluetooth"): point.radio.bluetooth if point.radio else [],
    }
    for (section, key), pairs in named_links.items():
        for index, (one, other) in enumerate(pairs):
            if one not in point.topology.heard_by(other):
                message = f"{one} and {other} are not neighbours in the topology."
                checker.report(nodes[section].nearest((key, index)), (section, key, index), message)
    for number, incompatibility in _incompatibilities(point):
        index = places[number]
        checker.report(nodes["measure"].nearest((index,)), ("measure", index), incompatibility)


def _of_backbone(point: Point) -> Iterator[str]:
    if not (backbone := point.backbone):
        return
    if not point.counts_hops:
        yield "a daemon of layer 2 cannot offer a route to the host. Use another."
    if point.has_many_changes:
        yield "a backbone cannot be used with a time line of so many changes."
    if backbone.host in point.misbehave or backbone.gateway in point.misbehave:
        yield "only relays between radios can cheat. Move misbehave to one."
    own = [link.directions[0] for link in point.medium.links] if point.medium else []
    if any(backbone.joins(*pair) for pair in [*own, *(point.radio or Radio()).bluetooth]):
        yield f"{backbone.gateway} and {backbone.host} share a cable. Give its rate and delay here."


def _incompatibilities(point: Point) -> Iterator[tuple[int, str]]:
    radio, last = point.radio or Radio(), None
    for index, step in enumerate(point.measure):
        if isinstance(step, Restricted) and (why := step.incompatibility(point.topology, radio)):
            yield index, why
        if step.joins and not index:
            yield index, "alongside joins the measurement before, and this is the first."
        elif step.joins and not isinstance(before := point.measure[index - 1], Overlapping):
            yield index, f"nothing can run alongside {before.type}."
        if last and (isinstance(step, ChangesTopology) or not step.joins):
            yield index, f"a trial ends with its one {last}. Move this up, or run it alongside."
        if isinstance(step, ChangesTopology):
            last = last or step.type


def check_routes(topology: Topology, placed: Placed, node: Node, checker: Checker) -> None:
    for index, step in placed:
        for source, destination in step.paths:
            route = topology.route(source, destination)
            if route and len(route) - 1 <= limits.HOPS:
                continue
            what = f"more than {limits.HOPS} hops" if route else "no route"
            message = f"the topology has {what} from {source} to {destination}. Add a link."
            checker.report(node.nearest((index,)), ("measure", index), message)
