"""Puts the lab's state before the scheduler, and its decision into the tables."""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import Range
from sqlalchemy.orm import Session, undefer

from hoplab.engine.schedule import facts
from hoplab.engine.schedule.bands import BandClaim
from hoplab.engine.schedule.decide import claims_of, decide
from hoplab.kinds.radios.base import Band
from hoplab.model.wire.base import RunAttempt
from hoplab.model.wire.messages import Hello, Inventory
from hoplab.server.store import nodes, queue, reservations, run_roles
from hoplab.server.store.shares import RECENT_USE
from hoplab.server.store.tables import AirClaim, Lease, Run, User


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


def lab_state(
    session: Session, online: Mapping[UUID, Inventory], grows: bool
) -> facts.SchedulerState:
    """Take the scheduling lock first."""
    # Not the transaction's start: the run before may have ended while this waited for the lock.
    holds, now = _holds(session), session.execute(select(func.clock_timestamp())).scalar_one()
    candidates, bookings = nodes.candidates(session, online), reservations.bookings(session)
    return facts.SchedulerState(now, candidates, holds, bookings, _fair_shares(session), grows)


def start_what_fits(
    session: Session, online: Mapping[UUID, Inventory], hellos: Mapping[UUID, Hello], grows: bool
) -> dict[RunAttempt, dict[str, UUID]]:
    """Leases nodes to queued runs, and returns each started run's node by role."""
    queue.take_turn(session)
    since = func.coalesce(Run.resumed_at, Run.created_at)
    queued = select(Run).where(Run.status == "queued").order_by(since, Run.id)
    runs = {r.id: r for r in session.scalars(queued.options(undefer(Run.roles)).with_for_update())}
    requests = {run.id: queue.request_of(run) for run in runs.values()}
    lab = lab_state(session, online, grows)
    decision = decide(list(requests.values()), lab)
    for run, reason in decision.waiting.items():
        runs[run].waiting_for = reason
    for run, count in decision.overtaken.items():
        runs[run].overtaken += count
    for run, reason in decision.refused.items():
        queue.finish(session, run, "failed", reason)
    started = {}
    for run, nodes_by_role in decision.start.items():
        row, ids = runs[run], {role: node.id for role, node in nodes_by_role.items()}
        row.status, row.waiting_for = "running", None
        row.started_at, row.leased_at = row.started_at or lab.now, lab.now
        run_roles.assign(session, row, ids, hellos, lab.now)
        for room, band in claims_of(requests[run], nodes_by_role):
            session.add(AirClaim(run_id=run, room=room, megahertz=Range(*band)))
        started[RunAttempt(run, row.sitting)] = ids
    return started
