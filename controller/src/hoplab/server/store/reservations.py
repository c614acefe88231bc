"""The calendar."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from uuid import UUID, uuid4

from sqlalchemy import ColumnElement, Text, delete, func, select
from sqlalchemy.dialects.postgresql import Range
from sqlalchemy.orm import Session

from hoplab.engine.schedule import facts
from hoplab.engine.schedule.calendar import FARTHEST, LONGEST, Reservation
from hoplab.engine.schedule.reasons import moment
from hoplab.errors import BadInput, Conflict, NotFound
from hoplab.model.problems import quoted
from hoplab.server.auth.access import CONTROLLER, Caller
from hoplab.server.store import audit, nodes, queue
from hoplab.server.store.tables import Booking, Lease, Node, Run

_START, _END = func.lower(Booking.during), func.upper(Booking.during)
_NOT_OVER = func.now() < _END


def bookings(session: Session) -> list[facts.Booking]:
    found = select(Booking.node_id, Booking.owner, _START, _END).where(_NOT_OVER).order_by(_START)
    return [facts.Booking(*row) for row in session.execute(found)]


def coming(session: Session, *where: ColumnElement[bool]) -> list[Reservation]:
    """Those that are not over, the earliest first."""
    found = select(Booking.reservation, Booking.owner, _START, _END, Booking.note, Node.name)
    found = found.join(Node).where(_NOT_OVER, *where).order_by(_START, Booking.reservation)
    return [
        Reservation(
            **dict(zip(("id", "owner", "start", "end", "note"), head, strict=True)),
            nodes=sorted((row.name for row in rows), key=facts.natural_order),
        )
        for head, rows in groupby(session.execute(found), lambda row: row[:5])
    ]


def add(
    session: Session,
    by: Caller,
    names: Sequence[str],
    start: datetime | None,
    end: datetime,
    note: str,
) -> Reservation:
    """All the nodes, or none."""
    queue.take_turn(session)
    queue.require_experimenter(session, by)
    now = session.execute(select(func.now())).scalar_one()
    if end <= (start := max(start or now, now)):
        raise BadInput("the reservation must end after it starts, and in the future")
    if end - start > LONGEST or end - now > FARTHEST:
        limits = f"at most {LONGEST.days} days, and ends within {FARTHEST.days} days"
        raise BadInput(f"a reservation lasts {limits}")
    wanted, during = {nodes.find(session, name).id for name in names}, Range(start, end)
    for other in coming(session, Booking.node_id.in_(wanted), Booking.during.overlaps(during)):
        when = f"from {moment(other.start)} to {moment(other.end)}"
        raise Conflict(f"{other.owner} has reserved {', '.join(other.nodes)} {when}")
    theirs = select(Run, Node.name).join(Lease, Lease.run_id == Run.id).join(Node)
    for run, name in session.execute(theirs.where(Node.id.in_(wanted), Run.owner != by.user)):
        # One that is late already gets a minute, so that nobody can end it by reserving.
        due = (run.leased_at or now) + timedelta(seconds=min(run.expected_seconds, 1e9))
        if (until := max(due, now + timedelta(minutes=1))) > start:
            held = f"{run.owner}'s run {str(run.id)[:8]} is expected to hold {name}"
            raise Conflict(f"{held} until {moment(until)}. Start later.")
    session.execute(delete(Booking).where(~_NOT_OVER))
    chosen = uuid4()
    for node in wanted:
        session.add(
            Booking(reservation=chosen, node_id=node, owner=by.user, during=during, note=note)
        )
    [made] = coming(session, Booking.reservation == chosen)
    when = f"{moment(start)} to {moment(end)}"
    audit.note(session, by.user, "reservation.add", chosen, f"{when}: {', '.join(made.nodes)}")
    return made


def remove(session: Session, by: Caller, reference: str) -> Reservation:
    """By id, or by four or more of its first digits."""
    start = reference.strip().lower()
    found = coming(session, Booking.reservation.cast(Text).startswith(start, autoescape=True))
    if len(start) < 4 or len(found) != 1:
        raise NotFound(f"no reservation {quoted(reference)}. See `hoplab reservation list`.")
    by.require_owner(found[0].owner, "this reservation")
    session.execute(delete(Booking).filter_by(reservation=found[0].id))
    audit.note(session, by.user, "reservation.remove", found[0].id)
    return found[0]


def evict(session: Session) -> set[UUID]:
    """Stops the runs that have overrun into someone else's reservation."""
    overrun = (
        select(Run, Booking.owner, Node.name)
        .join(Lease, Lease.run_id == Run.id)
        .join(Node)
        .join(Booking, Booking.node_id == Node.id)
        .where(Booking.owner != Run.owner, func.now() >= _START, _NOT_OVER, ~Run.cancel_requested)
    )
    stopped = set()
    for run, owner, name in session.execute(overrun.with_for_update(of=Run, key_share=True)).all():
        if run.id not in stopped:
            queue.stop(session, run, why := f"it ran on into {owner}'s reservation of {name}")
            audit.note(session, CONTROLLER, "run.cancel", run.id, why)
            stopped.add(run.id)
    return stopped
