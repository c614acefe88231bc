"""The audit log. An entry is written in the transaction of the change that it records."""

from uuid import UUID

from sqlalchemy import exists, insert, select, text
from sqlalchemy.orm import Session

from hoplab.server.auth.access import AuditEntry
from hoplab.server.store.tables import Audit

_LONGEST = 500
_INSERT = insert(Audit)


def note(session: Session, actor: str, action: str, subject: object, detail: str = "") -> None:
    texts = {"subject": str(subject)[:_LONGEST], "detail": detail[:_LONGEST]}
    session.connection().execute(_INSERT, {"actor": actor, "action": action} | texts)


def was_deleted(session: Session, run: UUID) -> bool:
    # Spelt out, since PostgreSQL uses the partial index only for a constant.
    deletion = exists().where(text("action = 'run.delete'"), Audit.subject == str(run))
    return bool(session.scalar(select(deletion.select_from(Audit))))


def page(session: Session, before: int | None, limit: int, actor: str | None) -> list[AuditEntry]:
    found = select(Audit).order_by(Audit.id.desc()).limit(limit)
    if before is not None:
        found = found.where(Audit.id < before)
    if actor:
        found = found.where(Audit.actor == actor)
    return [AuditEntry.model_validate(row, from_attributes=True) for row in session.scalars(found)]
