"""The connection to PostgreSQL, and bringing its schema up to date."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, create_engine, func, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from hoplab.errors import BadInput, HoplabError

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

REVISION = "3"
"""The last one in migrations/versions."""
_MIGRATION_LOCK = int.from_bytes(b"hoplab")


def _revision(connection: Connection) -> str | None:
    if connection.scalar(select(func.to_regclass("alembic_version"))) is None:
        return None
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def _upgrade(connection: Connection) -> None:
    # Imported here: Alembic is slow to load, and nearly every start finds nothing to do.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    try:
        command.upgrade(config, REVISION)
    except CommandError as error:
        message = f"the database was written by a newer hoplab; upgrade this one ({error})"
        raise HoplabError(message) from None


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
            connect_args={"connect_timeout": 10, "options": "-c timezone=UTC"},
        )

    def migrate(self) -> None:
        try:
            with self.engine.begin() as connection:
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                if _revision(connection) != REVISION:
                    _upgrade(connection)
        except DBAPIError as error:
            raise HoplabError(f"cannot open the database: {error.orig}") from None

    def transact(
        self,
        work: Callable[Concatenate[Session, Arguments], Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """Calls `work` in one transaction."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            return work(session, *args, **kwargs)

    async def __call__(
        self,
        work: Callable[Concatenate[Session, Arguments], Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """`transact`, off the event loop."""
        return await asyncio.to_thread(lambda: self.transact(work, *args, **kwargs))
