"""The connection to PostgreSQL, and bringing its schema up to date."""

import asyncio
import copy
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import psycopg
from sqlalchemy import Connection, Executable, create_engine, event, func, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as NoConnectionFree
from sqlalchemy.orm import Session

from hoplab.errors import BadInput, HoplabError

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

REVISION = "8"
"""The last one in migrations/versions."""
OUTAGE = (OperationalError, InterfaceError, NoConnectionFree)
"""The same work may succeed later."""
_MIGRATION_LOCK = int.from_bytes(b"hoplab")
_THREADS = 12


def revision_of(connection: Connection) -> str | None:
    if connection.scalar(select(func.to_regclass("alembic_version"))) is None:
        return None
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def upgrade(connection: Connection, revision: str = REVISION) -> None:
    connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    if revision_of(connection) == revision:
        return
    # Imported here: Alembic is slow to load, and nearly every start finds nothing to do.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        message = f"the database was written by a newer hoplab; upgrade this one ({error})"
        raise HoplabError(message) from None


def _choose_format(_connection: Connection, cursor: Any, *execution: Any) -> None:
    """`binary=True` on a query spares writing its megabytes in hexadecimal, and reading them."""
    *_, context, _is_many = execution
    if context and context.execution_options.get("binary"):
        cursor.format = psycopg.pq.Format.BINARY


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
        except (ArgumentError, ValueError):
            parsed = None
        if not parsed or parsed.get_backend_name() not in ("postgresql", "postgres"):
            raise BadInput("write the database URL as postgresql://USER:PASSWORD@HOST/DATABASE")
        self.engine = create_engine(
            parsed.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            pool_size=_THREADS,
            connect_args={
                "connect_timeout": 10,
                # A server that has vanished must not hold a thread for a quarter of an hour.
                "tcp_user_timeout": 30_000,
                "keepalives_idle": 10,
                "keepalives_interval": 5,
                # Compiling pays only for queries far larger than ours.
                "options": "-c timezone=UTC -c jit=off",
            },
        )
        event.listen(self.engine, "before_cursor_execute", _choose_format)
        # Threads of its own, so that exports and statistics cannot hold up short queries.
        self._threads = ThreadPoolExecutor(_THREADS, "database")
        self._guard: Callable[[Session], None] | None = None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.engine.dispose()

    def migrate(self) -> None:
        try:
            with self.engine.begin() as connection:
                upgrade(connection)
        except DBAPIError as error:
            raise HoplabError(f"cannot open the database: {error.orig}") from None

    def guarded_by(self, guard: Callable[[Session], None]) -> Self:
        """The same database, on which each transaction begins with `guard`."""
        guarded = copy.copy(self)
        guarded._guard = guard
        return guarded

    def transact(
        self,
        work: Callable[Concatenate[Session, Arguments], Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """Calls `work` in one transaction."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self._guard:
                self._guard(session)
            return work(session, *args, **kwargs)

    async def __call__(
        self,
        work: Callable[Concatenate[Session, Arguments], Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """`transact`, off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: self.transact(work, *args, **kwargs)
        )

    def stream(self, query: Executable, at_once: int) -> Iterator[Any]:
        with self.engine.connect() as connection:
            yield from connection.execution_options(yield_per=at_once).execute(query)
