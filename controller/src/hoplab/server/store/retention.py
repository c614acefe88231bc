"""Deleting runs."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import Text, delete, select
from sqlalchemy.orm import Session

from hoplab.errors import Conflict
from hoplab.model.results.run import UNFINISHED
from hoplab.server.auth.access import Caller
from hoplab.server.store import audit
from hoplab.server.store.tables import Run


def check_deletion(session: Session, by: Caller, run_id: UUID) -> Run:
    run = session.get_one(Run, run_id, with_for_update=True)
    by.require_owner(run.owner, f"run {run_id}")
    if run.status in UNFINISHED:
        raise Conflict(f"run {run_id} has not ended. Cancel it first.")
    return run


def delete_run(session: Session, by: Caller, run_id: UUID) -> None:
    run = check_deletion(session, by, run_id)
    audit.note(session, by.user, "run.delete", run_id, run.name)
    session.execute(delete(Run).filter_by(id=run_id))


def older_than(session: Session, by: Caller, moment: datetime) -> list[UUID]:
    """Those that the caller may delete, but none that a newer replay is compared with."""
    old = Run.status.not_in(UNFINISHED) & (Run.finished_at < moment)
    old = old if by.has("admin") else old & (Run.owner == by.user)
    needed = (
        select(Run.replay_of).where(old.is_not(True), Run.replay_of.is_not(None)).correlate(None)
    )
    found = select(Run.id).where(old, Run.id.cast(Text).not_in(needed)).order_by(Run.finished_at)
    return list(session.scalars(found))
