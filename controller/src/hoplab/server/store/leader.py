"""Which controller conducts the runs: the one whose connection holds a lock in PostgreSQL.

The lock goes with the connection, so at once if the process dies. Each new holder raises the term,
and a write that names an older term is refused.
"""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, func, select, text
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hoplab.server.store.database import Database
from hoplab.server.store.tables import Leader

SILENCE_SECONDS = 10
"""After this long without a word from a frozen or cut-off leader, PostgreSQL drops it."""
_LEAD, _ELECTION = int.from_bytes(b"lead"), int.from_bytes(b"elect")
_LIMIT_SILENCE = text(
    "SELECT set_config(name, :limit, false) FROM pg_settings"
    " WHERE name IN ('idle_session_timeout', 'idle_in_transaction_session_timeout')"
)
_TERM = text(
    "SELECT term, set_config('idle_in_transaction_session_timeout', :limit, true)"
    " FROM leader FOR SHARE"
)


class LeadershipLost(Exception):
    """Another controller has taken over."""


@dataclass(frozen=True)
class ControllerInfo:
    """Where a controller is, and which keys it has."""

    address: str
    secrets_digest: bytes


class LeaderElection:
    def __init__(self, database: Database, own: ControllerInfo) -> None:
        self._database = database
        self._own = asdict(own)
        self._connection: Connection | None = None
        self._holds = False
        self.term: int | None = None
        """While this controller leads, as far as it knows."""

    def connect(self) -> Connection:
        if not self._connection:
            connection = self._database.engine.connect()
            connection.detach()
            connection.execute(_LIMIT_SILENCE, {"limit": f"{SILENCE_SECONDS}s"})
            connection.commit()
            self._connection = connection
        return self._connection

    def stand(self) -> ControllerInfo | None:
        """Takes the lead or keeps it, or else names the leader. Call it at least once a second."""
        try:
            connection = self.connect()
            other = None if self._holds else self._elect(connection)
            connection.execute(select(1))
            connection.commit()
        except Exception:
            self.withdraw()
            raise
        return other

    def _elect(self, connection: Connection) -> ControllerInfo | None:
        connection.execute(select(func.pg_advisory_xact_lock(_ELECTION)))
        last = connection.execute(
            select(Leader.term, Leader.address, Leader.secrets_digest)
        ).first()
        self._holds = bool(connection.scalar(select(func.pg_try_advisory_lock(_LEAD))))
        if not self._holds:
            # Without a newer term, the holder is our own broken connection, which will soon go.
            if last and last.term == self.term:
                return None
            self.term = None
            return ControllerInfo(last.address, last.secrets_digest) if last else None
        if not last or last.term != self.term:
            row = self._own | {"term": last.term + 1 if last else 1}
            written = insert(Leader).values(id=1, **row)
            connection.execute(written.on_conflict_do_update(index_elements=["id"], set_=row))
            connection.commit()
            self.term = last.term + 1 if last else 1
        return None

    def withdraw(self) -> None:
        if self._connection:
            self._connection.invalidate()
        self._connection, self._holds = None, False


def fenced(database: Database, term: int) -> Database:
    """For short transactions. A new leader waits for those under way, and refuses later ones."""

    def check(session: Session) -> None:
        if session.scalar(_TERM, {"limit": f"{6 * SILENCE_SECONDS}s"}) != term:
            raise LeadershipLost

    return database.guarded_by(check)
