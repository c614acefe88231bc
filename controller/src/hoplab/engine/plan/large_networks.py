"""What the plans of a large network leave out, so that they grow with its links."""

from collections.abc import Collection
from itertools import islice

from hoplab.engine.plan.context import RunContext
from hoplab.experiment.experiment import Point
from hoplab.model.topology import Topology
from hoplab.model.wire.abilities import ALLOW_LIST

MOST_LISTED_IN_FULL = 32
_MOST_COUNTED = 8


def _is_large_and_still(context: RunContext, point: Point) -> bool:
    """Anything else may need to know every node: to route to it, capture it or let it in."""
    changes = point.daemon or point.schedule or point.phases or context.hold
    return len(context.nodes) > MOST_LISTED_IN_FULL and not (changes or point.backbone)


def addressed(context: RunContext, point: Point) -> Collection[str]:
    """The roles that packets may be sent to. Programs and protocols may send to any."""
    sends_anywhere = point.protocol.settings or any(map(point.programs_on, context.nodes))
    return context.nodes if sends_anywhere else point.endpoints


def destinations(context: RunContext, point: Point) -> Collection[str]:
    """The roles that get routes."""
    return addressed(context, point) if _is_large_and_still(context, point) else context.nodes


def admits_only_neighbours(context: RunContext, point: Point) -> bool:
    """Only virtual nodes are sure to have no other use for their interface."""
    is_able = context.virtual and all(ALLOW_LIST in own for own in context.abilities.values())
    return is_able and _is_large_and_still(context, point) and not point.capture


def counted_strangers(topology: Topology, role: str) -> list[str]:
    """Some roles two hops away. The filter counts their probes, which shows that it works."""
    audible = {role, *topology.heard_by(role)}
    beyond = (other for near in topology.neighbours(role) for other in topology.neighbours(near))
    strangers = (other for other in beyond if other not in audible)
    return list(dict.fromkeys(islice(strangers, _MOST_COUNTED)))
