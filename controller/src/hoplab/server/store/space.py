"""Whether the database can grow, and deleting a run when it hardly can."""

import contextlib
from uuid import UUID

from psycopg.errors import DiskFull
from sqlalchemy import Connection, delete, select, text, update
from sqlalchemy.exc import DBAPIError, ProgrammingError
from sqlalchemy.orm import Session

from hoplab.server.auth.access import Caller
from hoplab.server.store import retention
from hoplab.server.store.database import Database
from hoplab.server.store.tables import Batch, Run, SampleColumns, SetAside

_BATCHES_AT_ONCE = 8
"""With their samples, some megabytes of PostgreSQL's log."""
_HALF_DELETED = "its deletion was interrupted, and some of its samples are gone. Delete it again"
# Nearly 1 MB. A temporary table needs no log, whose failure would stop the server.
_PROBE = text("CREATE TEMPORARY TABLE probe AS SELECT generate_series(1, 20000)")


def problem(database: Database) -> str | None:
    """For a database whose disk is not the controller's to see."""
    try:
        with database.engine.connect() as connection:
            connection.execute(_PROBE)
    except DBAPIError as error:
        if isinstance(error.orig, DiskFull):
            return "the disk of the controller's database is full"
        if not isinstance(error, ProgrammingError):
            raise
    return None


def _mark(session: Session, by: Caller, run: UUID) -> list[int]:
    """Returns the run's batches."""
    retention.check_deletion(session, by, run)
    session.execute(update(Run).filter_by(id=run).values(status="failed", error=_HALF_DELETED))
    return list(session.scalars(select(Batch.id).filter_by(run_id=run)))


def delete_in_steps(database: Database, by: Caller, run: UUID) -> None:
    """In one transaction, PostgreSQL's log would grow by as much as the run holds."""
    batches = database.transact(_mark, by, run)
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for start in range(0, len(batches), _BATCHES_AT_ONCE):
            _attempt(connection, "CHECKPOINT")
            some = batches[start : start + _BATCHES_AT_ONCE]
            connection.execute(delete(Batch).where(Batch.id.in_(some)))
        database.transact(retention.delete_run, by, run)
        # Only a rewrite gives space back to the disk. It needs room for the rows that stay, and
        # is undone without that. PostgreSQL then reuses the space itself.
        can_rewrite = connection.scalar(text("SHOW wal_level")) == "minimal"
        for table in (Batch, SampleColumns, SetAside, Run):
            _attempt(connection, "CHECKPOINT")
            if not (can_rewrite and _attempt(connection, f"VACUUM FULL {table.__tablename__}")):
                _attempt(connection, f"VACUUM {table.__tablename__}")
        _attempt(connection, "CHECKPOINT")


def _attempt(connection: Connection, statement: str) -> bool:
    """It may lack the right or the space, and the deletion is good without it."""
    with contextlib.suppress(DBAPIError):
        connection.execute(text(statement))
        return True
    return False
