"""One pass over the queue."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from hoplab.engine.schedule import reasons
from hoplab.engine.schedule.bands import BandClaim
from hoplab.engine.schedule.facts import (
    Booking,
    Candidate,
    Decision,
    NodeSelector,
    Request,
    SchedulerState,
)
from hoplab.engine.schedule.matching import NodesByRole, Pool, lacks
from hoplab.engine.schedule.turns import give_turns

_CENTURY_SECONDS = 100 * 365 * 86400


def claims_of(request: Request, nodes_by_role: NodesByRole) -> set[BandClaim]:
    return {
        claim for role, node in nodes_by_role.items() for claim in node.claims(request.roles[role])
    }


def decide(queue: Sequence[Request], lab: SchedulerState) -> Decision:
    """`queue` is oldest first. A run gets all its nodes at once, or none.

    The nodes and channels that a run waits for are held for it, so that small runs cannot starve
    a large one. A run that waits for anything but other runs holds nothing.
    """
    round_ = _Round(lab)
    reserving = {booking.owner for booking in lab.bookings if booking.start <= lab.now}
    give_turns(queue, lab.users, reserving, round_.turn)
    decision, age = round_.decision, {request.run: place for place, request in enumerate(queue)}
    # Only each owner's oldest ages, or one long backlog would end up ahead of everyone.
    oldest = {r.owner: r.run for r in reversed(queue) if r.run in round_.started_before}
    for run in oldest.values():
        ahead = list(decision.start)[: round_.started_before[run]]
        if later := sum(age[other] > age[run] for other in ahead):
            decision.overtaken[run] = later
    return decision


class _Round:
    def __init__(self, lab: SchedulerState) -> None:
        self._lab, self._pool = lab, Pool(lab.nodes)
        self._taken = {node: hold.run for hold in lab.running for node in hold.nodes}
        self._air = {claim: hold.run for hold in lab.running for claim in hold.claims}
        self.decision = Decision()
        self.started_before: dict[UUID, int] = {}
        """By run that waits only for others: how many had started when its turn came."""

    def turn(self, request: Request) -> bool:
        theirs, own = self._bookings(request)

        def usable(selector: NodeSelector, node: Candidate) -> bool:
            return not (node.absence or node.id in theirs or lacks(selector, node))

        def is_free(selector: NodeSelector, node: Candidate) -> bool:
            taken = node.id in self._taken or not usable(selector, node)
            return not (taken or self._collision(node.claims(selector)))

        def dislike(node: Candidate) -> int:
            return 2 * (node.id in self._taken) + (node.id not in own)

        if nodes_by_role := self._pool.allocate(request, is_free, dislike):
            self.decision.start[request.run] = nodes_by_role
        elif nodes_by_role := self._pool.allocate(request, usable, dislike):
            self.decision.waiting[request.run] = self._in_the_way(request, nodes_by_role)
            self.started_before[request.run] = len(self.decision.start)
        else:
            self._explain(request, theirs)
            return False
        for node in nodes_by_role.values():
            self._taken.setdefault(node.id, request.run)
        for claim in claims_of(request, nodes_by_role):
            self._air.setdefault(claim, request.run)
        return True

    def _bookings(self, request: Request) -> tuple[dict[UUID, Booking], set[UUID]]:
        """By node, those of others that the run would meet; and its owner's reserved nodes."""
        end = self._lab.now + timedelta(seconds=min(request.seconds, _CENTURY_SECONDS))
        met = [booking for booking in self._lab.bookings if booking.start <= end]
        theirs = {booking.node: booking for booking in met if booking.owner != request.owner}
        return theirs, {booking.node for booking in met if booking.owner == request.owner}

    def _collision(self, claims: set[BandClaim]) -> tuple[BandClaim, UUID] | None:
        held = self._air.items()
        return next((each for each in held if any(map(each[0].collides, claims))), None)

    def _in_the_way(self, request: Request, nodes_by_role: NodesByRole) -> str:
        if busy := {
            node: self._taken[node.id] for node in nodes_by_role.values() if node.id in self._taken
        }:
            return reasons.busy_nodes(busy)
        collision = self._collision(claims_of(request, nodes_by_role))
        assert collision
        return reasons.busy_air(*collision)

    def _explain(self, request: Request, theirs: dict[UUID, Booking]) -> None:
        def hindrances(selector: NodeSelector, node: Candidate) -> list[str]:
            if node.absence:
                return [reasons.change(node, node.absence)]
            if booking := theirs.get(node.id):
                return [reasons.reservation(node, booking, self._lab.now)]
            return [reasons.change(node, state) for state in sorted(lacks(selector, node))]

        def dislike(node: Candidate) -> int:
            return 2 * bool(node.absence) + (node.id in theirs)

        if self._lab.grows and all(selector.virtual for selector in request.roles.values()):
            drained = [
                reasons.change(n, "drained") for n in self._lab.nodes if n.absence == "drained"
            ]
            self.decision.waiting[request.run] = reasons.listed(drained) or "virtual nodes to start"
        elif nodes_by_role := self._pool.allocate(request, lambda *_: True, dislike):
            found = (
                why
                for role, n in nodes_by_role.items()
                for why in hindrances(request.roles[role], n)
            )
            self.decision.waiting[request.run] = reasons.listed(found, "; ")
        else:
            self.decision.refused[request.run] = reasons.never(request, self._pool) or ""
