"""Puts the lab's state before the scheduler, and its decision into the tables."""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import func, insert, select
from sqlalchemy.dialects.postgresql import Range
from sqlalchemy.orm import Session, undefer

from hoplab.engine.schedule import facts
from hoplab.engine.schedule.bands import BandClaim
from hoplab.engine.schedule.decide import claims_of, decide
from hoplab.kinds.radios.base import Band
from hoplab.model.results.run import NodeSnapshot
from hoplab.model.wire.messages import Hello, Inventory
from hoplab.server.store import nodes, queue, reservations
from hoplab.server.store.shares import RECENT_USE
from hoplab.server.store.tables import AirClaim, Lease, Run, RunNode, User


def _holds(session: Session) -> list[facts.Hold]:
    held, claims = defaultdict[UUID, set[UUID]](set), defaultdict[UUID, set[BandClaim]](set)
    for run, node in session.execute(select(Lease.run_id, Lease.node_id)):
        held[run].add(node)
    for row in session.scalars(select(AirClaim)):
        band = Band(row.megahertz.lower or 0, row.megahertz.upper or 0)
        claims[row.run_id].add(BandClaim(row.room, band))
    return [facts.Hold(run, frozenset(held[run]), frozenset(claims[run])) for run in held]


def _fair_shares(session: Session) -> dict[str, facts.FairShare]:
    """Runs under way count with all that they are expected to take."""
    under_way = select(Run.owner, func.sum(Run.expected_seconds)).join(Lease).group_by(Run.owner)
    owed = dict(session.execute(under_way).tuples().all())
    users = session.execute(select(User.name, User.share, RECENT_USE))
    return {name: facts.FairShare(share, used + owed.get(name, 0)) for name, share, used in users}


def _snapshot(hello: Hello) -> dict[str, object]:
    return NodeSnapshot.of(hello).model_dump(mode="json")


def start_what_fits(
    session: Session, online: Mapping[UUID, Inventory], hellos: Mapping[UUID, Hello], grows: bool
) -> dict[UUID, dict[str, UUID]]:
    """Leases nodes to queued runs, and returns each started run's node by role."""
    queue.take_turn(session)
    queued = select(Run).where(Run.status == "queued").order_by(Run.created_at, Run.id)
    runs = {r.id: r for r in session.scalars(queued.options(undefer(Run.roles)).with_for_update())}
    requests = {run.id: queue.request_of(run) for run in runs.values()}
    # Not the transaction's start: the run before may have ended while this waited for the lock.
    holds, now = _holds(session), session.execute(select(func.clock_timestamp())).scalar_one()
    candidates, bookings = nodes.candidates(session, online), reservations.bookings(session)
    lab = facts.SchedulerState(now, candidates, holds, bookings, _fair_shares(session), grows)
    decision = decide(list(requests.values()), lab)
    for run, reason in decision.waiting.items():
        runs[run].waiting_for = reason
    for run, count in decision.overtaken.items():
        runs[run].overtaken += count
    for run, reason in decision.refused.items():
        queue.finish(session, run, "failed", reason)
    for run, nodes_by_role in decision.start.items():
        runs[run].status, runs[run].waiting_for, runs[run].started_at = "running", None, now
        session.execute(
            insert(Lease), [{"node_id": n.id, "run_id": run} for n in nodes_by_role.values()]
        )
        node_snapshots = [
            {"run_id": run, "role": role, "node_id": node.id, "player": _snapshot(hellos[node.id])}
            for role, node in nodes_by_role.items()
        ]
        session.execute(insert(RunNode), node_snapshots)
        for room, band in claims_of(requests[run], nodes_by_role):
            session.add(AirClaim(run_id=run, room=room, megahertz=Range(*band)))
    return {
        run: {r: node.id for r, node in nodes_by_role.items()}
        for run, nodes_by_role in decision.start.items()
    }
