"""Every table as COPY text, out and in. Unlike a data folder, it fits any PostgreSQL version."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO, Any, cast

import psycopg
from psycopg import sql
from sqlalchemy import Connection, MetaData, Table, func, select, text
from sqlalchemy.orm import Session

from hoplab.errors import Conflict, HoplabError
from hoplab.server.store import queue
from hoplab.server.store.database import Database, revision_of, upgrade
from hoplab.server.store.tables import Run

Open = Callable[[str], AbstractContextManager[IO[bytes]]]
"""Takes a table's name."""
_NOT_DATA = ("alembic_version", "leader")
_SAMPLES = text("SELECT coalesce(sum(cardinality(ids)), 0) FROM sample_columns")


def _tables(connection: Connection) -> list[Table]:
    """As they are in this database, which may be of an earlier release. Parents come first."""
    (found := MetaData()).reflect(connection)
    return [table for table in found.sorted_tables if table.name not in _NOT_DATA]


@contextmanager
def _copy(connection: Connection, table: Table, way: sql.SQL) -> Iterator[psycopg.Copy]:
    columns = sql.SQL(", ").join(map(sql.Identifier, sorted(table.columns.keys())))
    statement = sql.SQL("COPY {} ({}) {}").format(sql.Identifier(table.name), columns, way)
    driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        yield copy


def write(database: Database, create: Open) -> tuple[str, dict[str, int]]:
    """All from one moment, also while runs go on. Gives the revision, and each table's rows."""
    snapshot = database.engine.execution_options(isolation_level="REPEATABLE READ")
    with snapshot.begin() as connection:
        if not (revision := revision_of(connection)):
            raise HoplabError("this database holds nothing of hoplab")
        connection.execute(text("SET LOCAL datestyle = 'ISO'; SET LOCAL extra_float_digits = 3"))
        counts = {}
        for table in _tables(connection):
            with create(table.name) as out, _copy(connection, table, sql.SQL("TO STDOUT")) as copy:
                pending, counts[table.name] = bytearray(), 0
                for row in copy:
                    pending += row
                    counts[table.name] += 1
                    if len(pending) > 2**20:
                        out.write(pending)
                        pending.clear()
                out.write(pending)
        # A view now, and for the user's eyes alone.
        if "samples" not in counts:
            counts["samples"] = connection.scalar(_SAMPLES)
    return revision, counts


def read(
    database: Database,
    revision: str,
    counts: Mapping[str, int],
    source: Open,
    before_commit: Callable[[], None],
) -> None:
    """Into an empty database, which then has today's schema. If anything fails, it stays empty."""
    with database.engine.begin() as connection:
        if revision_of(connection) or _tables(connection):
            raise Conflict(
                "the database is not empty. Restore into a new one, or a new HOPLAB_HOME."
            )
        upgrade(connection, revision)
        for table in _tables(connection):
            if table.name == "users":
                connection.execute(table.delete())
            with (
                source(table.name) as rows,
                _copy(connection, table, sql.SQL("FROM STDIN")) as copy,
            ):
                for chunk in iter(partial(rows.read, 2**20), b""):
                    copy.write(chunk)
            if connection.scalar(select(func.count()).select_from(table)) != counts[table.name]:
                raise ValueError(f"rows of {table.name} are missing")
            if (column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                connection.execute(select(func.setval(sequence, func.max(column))))
        upgrade(connection)
        with Session(connection) as session:
            # Their nodes have gone on since, in a history that this database does not know.
            for run in session.scalars(select(Run.id).filter_by(status="running")).all():
                queue.finish(
                    session, run, "failed", "the lab was restored from a backup of this run"
                )
            session.flush()
        connection.execute(text("ANALYZE"))
        before_commit()
