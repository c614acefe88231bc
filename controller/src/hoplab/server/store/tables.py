"""The tables. A change here needs a migration; a test compares the two."""

from datetime import datetime
from typing import Any, ClassVar
from uuid import UUID

from sqlalchemy import (
    JSON,
    BigInteger,
    CheckConstraint,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import (
    ARRAY,
    INT4RANGE,
    JSONB,
    TSTZRANGE,
    ExcludeConstraint,
    Range,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Document = dict[str, Any]


class AnyText(TypeDecorator[str]):
    """PostgreSQL's text cannot hold NUL, which a node's error message might."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        }
    )
    # JSON and not JSONB: the order of roles and of sweep variables carries meaning.
    type_annotation_map: ClassVar = {
        str: AnyText,
        float: Double,
        datetime: DateTime(timezone=True),
        Document: JSON(none_as_null=True),
        list[str]: JSON,
        list[Document]: JSON,
    }


class Leader(Table):
    """The controller that conducts the runs. Its `term` fences off those that did before."""

    __tablename__ = "leader"
    __table_args__ = (CheckConstraint("id = 1", name="leader_is_one"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    term: Mapped[int] = mapped_column(BigInteger)
    address: Mapped[str]
    secrets_digest: Mapped[bytes]


class User(Table):
    __tablename__ = "users"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    share: Mapped[float] = mapped_column(server_default="1")
    removed: Mapped[bool] = mapped_column(server_default="false")
    """The row stays, since runs name it."""
    used: Mapped[float] = mapped_column(server_default="0")
    """Recent node-seconds, as they counted at `used_at`."""
    used_at: Mapped[datetime] = mapped_column(server_default=func.now())


class Audit(Table):
    """A trigger refuses to change or delete a row."""

    __tablename__ = "audit"
    __table_args__ = (
        Index("audit_deleted_runs_idx", "subject", postgresql_where=text("action = 'run.delete'")),
    )

    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    at: Mapped[datetime] = mapped_column(server_default=func.now())
    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
    detail: Mapped[str]


class Token(Table):
    __tablename__ = "tokens"

    name: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    digest: Mapped[bytes] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    owner: Mapped[str | None] = mapped_column(ForeignKey("users.name"))
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]
    uses_left: Mapped[int | None]


class ConsoleSession(Table):
    """Holds for as long as the token that opened it."""

    __tablename__ = "sessions"

    digest: Mapped[bytes] = mapped_column(primary_key=True)
    token_digest: Mapped[bytes]
    expires_at: Mapped[datetime]


class Node(Table):
    __tablename__ = "nodes"

    id: Mapped[UUID] = mapped_column(primary_key=True)
    public_key: Mapped[bytes] = mapped_column(unique=True)
    name: Mapped[str]
    folded_name: Mapped[str | None] = mapped_column(unique=True)
    """Null once the node is revoked, so that another key can take its name."""
    virtual: Mapped[bool]
    labels: Mapped[Document]
    inventory: Mapped[Document]
    enrolled_at: Mapped[datetime] = mapped_column(server_default=func.now())
    seen_at: Mapped[datetime] = mapped_column(server_default=func.now())
    condition: Mapped[str | None]
    """drained, quarantined or revoked."""
    reason: Mapped[str | None]
    failures: Mapped[int] = mapped_column(server_default="0")
    """Runs in a row that it spoiled."""


class Run(Table):
    __tablename__ = "runs"

    id: Mapped[UUID] = mapped_column(primary_key=True)
    name: Mapped[str]
    status: Mapped[str] = mapped_column(index=True)
    error: Mapped[str | None]
    waiting_for: Mapped[str | None]
    source: Mapped[str] = mapped_column(deferred=True)
    experiment: Mapped[Document] = mapped_column(deferred=True)
    roles: Mapped[Document] = mapped_column(deferred=True)
    seed: Mapped[int] = mapped_column(BigInteger)
    virtual: Mapped[bool]
    trials_planned: Mapped[int]
    trials_finished: Mapped[int] = mapped_column(default=0)
    warnings: Mapped[list[str]] = mapped_column(default=list)
    controller_version: Mapped[str]
    authority_key: Mapped[bytes | None]
    cancel_requested: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(server_default=func.now(), index=True)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    replay_of: Mapped[str | None]
    bundle: Mapped[bytes | None] = mapped_column(deferred=True)
    """An imported run's file, and then the result in it."""
    imported: Mapped[Document | None] = mapped_column(deferred=True)
    digest_version: Mapped[int] = mapped_column(server_default="0", index=True)
    owner: Mapped[str] = mapped_column(ForeignKey("users.name"), server_default="admin")
    priority: Mapped[str] = mapped_column(server_default="normal")
    expected_seconds: Mapped[float] = mapped_column(server_default="0")
    overtaken: Mapped[int] = mapped_column(server_default="0")
    sitting: Mapped[int] = mapped_column(server_default="0")
    """The number of its attempt. Each interruption and each resumption raises it."""
    stalls: Mapped[int] = mapped_column(server_default="0")
    """Interruptions in a row that came before a trial had begun."""
    lost: Mapped[int] = mapped_column(server_default="0")
    """Trials in a row that ran out of retries."""
    leased_at: Mapped[datetime | None]
    """When it last left the queue."""
    resumed_at: Mapped[datetime | None]
    blamed: Mapped[Document] = mapped_column(server_default="{}", deferred=True)
    """By node id: what it did. It counts towards quarantine when the run ends."""
    retries: Mapped[list[Document]] = mapped_column(server_default="[]", deferred=True)
    swaps: Mapped[list[Document]] = mapped_column(server_default="[]", deferred=True)
    resumptions: Mapped[list[Document]] = mapped_column(server_default="[]", deferred=True)
    hold: Mapped[str | None]
    """up or on_failure."""
    tags: Mapped[list[str]] = mapped_column(ARRAY(Text), server_default="{}")
    note: Mapped[str] = mapped_column(server_default="")


class Digest(Table):
    """Rows for the views. They follow from the other tables, and can be made again."""

    __tablename__ = "digests"

    run_id: Mapped[UUID] = mapped_column(
        ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
    )
    part: Mapped[int] = mapped_column(primary_key=True)
    """A trial's index, or -1 for what spans trials."""
    rows: Mapped[Document] = mapped_column(JSONB)


class RunNode(Table):
    """Who played a role, with a copy of what the node was at the time."""

    __tablename__ = "run_nodes"
    __table_args__ = (UniqueConstraint("run_id", "node_id"),)

    run_id: Mapped[UUID] = mapped_column(
        ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
    )
    role: Mapped[str] = mapped_column(primary_key=True)
    node_id: Mapped[UUID] = mapped_column(ForeignKey("nodes.id"))
    player: Mapped[Document]


class Lease(Table):
    """The primary key is what keeps two runs off one node."""

    __tablename__ = "leases"

    node_id: Mapped[UUID] = mapped_column(ForeignKey("nodes.id"), primary_key=True)
    run_id: Mapped[UUID] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"))


class AirClaim(Table):
    """The constraint is what keeps two runs off one channel in one room."""

    __tablename__ = "air_claims"
    __table_args__ = (
        ExcludeConstraint(("room", "="), ("megahertz", "&&"), ("run_id", "<>"), name="air_once"),
    )

    run_id: Mapped[UUID] = mapped_column(
        ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
    )
    room: Mapped[str] = mapped_column(primary_key=True)
    megahertz: Mapped[Range[int]] = mapped_column(INT4RANGE, primary_key=True)


class Booking(Table):
    """One node of a reservation. The constraint is what keeps it from being booked twice."""

    __tablename__ = "bookings"
    __table_args__ = (ExcludeConstraint(("node_id", "="), ("during", "&&"), name="booked_once"),)

    reservation: Mapped[UUID] = mapped_column(primary_key=True)
    node_id: Mapped[UUID] = mapped_column(ForeignKey("nodes.id"), primary_key=True)
    owner: Mapped[str] = mapped_column(ForeignKey("users.name"))
    during: Mapped[Range[datetime]] = mapped_column(TSTZRANGE)
    note: Mapped[str]


class Trial(Table):
    __tablename__ = "trials"
    __table_args__ = (
        Index("trials_unfinished_idx", "run_id", postgresql_where=text("finished_at IS NULL")),
    )

    run_id: Mapped[UUID] = mapped_column(
        ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
    )
    index: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int]
    repeat: Mapped[int]
    params: Mapped[Document]
    protocol: Mapped[Document]
    plans: Mapped[Document] = mapped_column(deferred=True)
    outcome: Mapped[Document | None]
    started_at: Mapped[datetime] = mapped_column(server_default=func.now())
    finished_at: Mapped[datetime | None]
    attempt: Mapped[int] = mapped_column("sitting", server_default="0")


class Batch(Table):
    """The exact bytes that a node signed."""

    __tablename__ = "batches"
    __table_args__ = (
        UniqueConstraint("run_id", "trial", "role", "number"),
        ForeignKeyConstraint(
            ["run_id", "trial"], ["trials.run_id", "trials.index"], ondelete="CASCADE"
        ),
    )

    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    run_id: Mapped[UUID]
    trial: Mapped[int]
    role: Mapped[str]
    number: Mapped[int]
    payload: Mapped[bytes]
    signature: Mapped[bytes]
    received_at: Mapped[datetime] = mapped_column(server_default=func.now())


class SetAside(Table):
    """Batches that count for nothing: their trial was run again, or their lease had ended."""

    __tablename__ = "set_aside"
    __table_args__ = (UniqueConstraint("run_id", "sitting", "trial", "role", "number"),)

    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    run_id: Mapped[UUID] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"))
    sitting: Mapped[int]
    trial: Mapped[int]
    role: Mapped[str]
    number: Mapped[int]
    payload: Mapped[bytes]
    signature: Mapped[bytes]


class SampleColumns(Table):
    """A batch's samples, in its order. The view `samples` has a row for each."""

    __tablename__ = "sample_columns"

    batch_id: Mapped[int] = mapped_column(
        BigInteger, ForeignKey("batches.id", ondelete="CASCADE"), primary_key=True
    )
    first_id: Mapped[int] = mapped_column(BigInteger)
    last_id: Mapped[int] = mapped_column(BigInteger)
    ids: Mapped[list[int]] = mapped_column(ARRAY(BigInteger))
    measurements: Mapped[list[int]] = mapped_column(ARRAY(Integer))
    metrics: Mapped[list[str]] = mapped_column(ARRAY(Text))
    sequences: Mapped[list[int]] = mapped_column(ARRAY(BigInteger))
    times: Mapped[list[float]] = mapped_column(ARRAY(Double))
    readings: Mapped[list[float | None]] = mapped_column(ARRAY(Double))
