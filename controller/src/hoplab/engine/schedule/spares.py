"""Spare nodes for the roles of a run whose own nodes stay away."""

from collections.abc import Mapping
from datetime import timedelta
from uuid import UUID

from hoplab.engine.schedule.facts import Candidate, Request, SchedulerState, natural_order
from hoplab.engine.schedule.matching import lacks

_YEAR_SECONDS = 365 * 86400


def spares_for(
    request: Request, absent: Mapping[str, UUID], lab: SchedulerState
) -> dict[str, Candidate]:
    """By role, for those that have one. `request.seconds` is what the run has left to do."""
    end = lab.now + timedelta(seconds=min(request.seconds, _YEAR_SECONDS))
    taken = {node for hold in lab.running for node in hold.nodes}
    taken |= {b.node for b in lab.bookings if b.owner != request.owner and b.start <= end}
    free = [node for node in lab.nodes if not node.absence and node.id not in taken]
    free.sort(key=lambda node: natural_order(node.name))
    enrolled, chosen = {node.id: node for node in lab.nodes}, {}
    for role, node in absent.items():
        if own := enrolled.get(node):
            fitting = (spare for spare in free if _can_stand_in(request, role, own, spare))
            if spare := next(fitting, None):
                chosen[role] = spare
                free.remove(spare)
    return chosen


def _can_stand_in(request: Request, role: str, own: Candidate, spare: Candidate) -> bool:
    selector = request.roles[role]
    if selector.virtual:
        return spare.virtual
    # The run has claimed the air for its own node only.
    is_alike = (spare.labels, spare.claims(selector)) == (own.labels, own.claims(selector))
    return is_alike and spare.virtual == own.virtual and not lacks(selector, spare)
