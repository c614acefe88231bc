"""The batches that nodes signed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, Row, Text, bindparam, delete, exists, func, literal, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hoplab.engine.analysis.reports import BatchCache, StoredBatch
from hoplab.errors import NotFound, Refusal
from hoplab.model import limits
from hoplab.model.wire import results
from hoplab.model.wire.base import RunAttempt, Signed
from hoplab.server.store import run_roles, samples
from hoplab.server.store.database import Database
from hoplab.server.store.tables import Batch, Digest, Lease, Node, Run, RunNode, SetAside, Trial

_AT_ONCE = 8
_NOT_ITS_ROLE = "this node did not play that role in that run"
# Made once. Making a statement takes longer than running it, and all nodes upload at once.
_IS_LEASED = exists().where(Lease.node_id == bindparam("node"), Lease.run_id == bindparam("run"))
_PART = (
    select(RunNode.node_id, Run.sitting, _IS_LEASED.label("leased"))
    .join(Run)
    .where(Run.id == bindparam("run"), RunNode.role == bindparam("role"))
)
# Shared, so that the trial can neither end nor be set aside until the batch is committed.
_TRIAL = (
    select(Trial.finished_at)
    .filter_by(run_id=bindparam("run"), index=bindparam("index"), attempt=bindparam("attempt"))
    .with_for_update(read=True)
)
_INSERT = {
    table: insert(table).on_conflict_do_nothing().returning(table.id) for table in (Batch, SetAside)
}


def add(session: Session, node: UUID, signed: Signed, batch: results.Batch) -> None:
    """Stores a batch once, however often it is uploaded.

    It counts only if it comes under the lease that it was measured under. A later one is set aside.
    """
    if not (attempt := RunAttempt.parse(batch.run)):
        raise Refusal("it names no run")
    execute = session.connection().execute
    played = execute(_PART, {"run": attempt.run, "node": node, "role": batch.role}).first()
    if not played or attempt.number > played.sitting:
        raise Refusal(_NOT_ITS_ROLE)
    is_current = attempt.number == played.sitting
    if not (played.node_id == node if is_current else _played(session, attempt, batch.role, node)):
        raise Refusal(_NOT_ITS_ROLE)
    if batch.trial >= limits.TRIALS or batch.number >= 2**31:
        raise Refusal("the run has no such trial")
    its = {"run": attempt.run, "index": batch.trial, "attempt": attempt.number}
    trial = execute(_TRIAL, its).first()
    if trial and played.leased and not trial.finished_at:
        insert_one(session, attempt.run, signed, batch)
    elif not (trial and _is_stored(session, Batch, _key(attempt.run, batch), signed)):
        _add_late(session, attempt, signed, batch, has_trial=bool(trial))


def _played(session: Session, attempt: RunAttempt, role: str, node: UUID) -> bool:
    """In an earlier attempt. The role may have gone to another node since."""
    player = run_roles.during(session, attempt)[role]
    return player.public_key == session.get_one(Node, node).public_key


def _add_late(
    session: Session, attempt: RunAttempt, signed: Signed, batch: results.Batch, has_trial: bool
) -> None:
    if not has_trial and attempt.number == session.get_one(Run, attempt.run).sitting:
        raise Refusal("the run has no such trial")
    if has_trial and (session.get_one(Trial, (attempt.run, batch.trial)).outcome or {}).get(
        "nodes"
    ):
        raise Refusal("its trial has been judged, and takes no more")
    key = _key(attempt.run, batch) | {"sitting": attempt.number}
    _insert_once(session, SetAside, key, signed)


def _key(run: UUID, batch: results.Batch) -> dict[str, Any]:
    return {"run_id": run, "trial": batch.trial, "role": batch.role, "number": batch.number}


def _is_stored(
    session: Session, table: type[Batch | SetAside], key: dict[str, Any], signed: Signed
) -> bool:
    stored = session.scalar(select(table.payload).filter_by(**key))
    if stored not in (None, signed.payload.encode()):
        raise Refusal("another batch with this number is stored")
    return stored is not None


def _insert_once(
    session: Session, table: type[Batch | SetAside], key: dict[str, Any], signed: Signed
) -> int | None:
    row = key | {"payload": signed.payload.encode(), "signature": signed.signature}
    made: int | None = session.connection().scalar(_INSERT[table], row)
    if made is None:
        _is_stored(session, table, key, signed)
    return made


def insert_one(session: Session, run: UUID, signed: Signed, batch: results.Batch) -> None:
    if (made := _insert_once(session, Batch, _key(run, batch), signed)) and batch.samples:
        samples.add(session, run, made, batch)


def set_aside(session: Session, trial: Trial) -> None:
    """Removes a trial that will be run again, and keeps what was signed of it."""
    names = ("run_id", "trial", "role", "number", "payload", "signature")
    theirs = select(*(getattr(Batch, name) for name in names), literal(trial.attempt))
    theirs = theirs.filter_by(run_id=trial.run_id, trial=trial.index)
    session.execute(
        insert(SetAside).from_select([*names, "sitting"], theirs).on_conflict_do_nothing()
    )
    session.execute(delete(Trial).filter_by(run_id=trial.run_id, index=trial.index))
    session.execute(delete(Digest).filter_by(run_id=trial.run_id, part=trial.index))


def _rows(database: Database, run: UUID, trial: int, roles: Sequence[str]) -> Iterator[Row[Any]]:
    place = func.array_position(literal(list(roles), ARRAY(Text)), Batch.role)
    stored = select(Batch.id, Batch.role, Batch.payload, Batch.signature).select_from(Trial)
    stored = stored.outerjoin(Batch).where(Trial.run_id == run, Trial.index == trial)
    stored, found = stored.order_by(place, Batch.number), False
    for row in database.stream(stored.execution_options(binary=True), _AT_ONCE):
        found = True
        if row.id is not None:
            yield row
    if not found:
        raise NotFound(f"run {run} was deleted while it was being read")


def signed_of(
    database: Database, run: UUID, roles: Sequence[str], trial: int
) -> Iterator[tuple[str, Signed]]:
    for row in _rows(database, run, trial, roles):
        yield row.role, Signed(payload=row.payload.decode(), signature=row.signature)


def stored_of(
    database: Database, run: UUID, roles: Sequence[str], trial: int
) -> dict[str, list[StoredBatch]]:
    """By role."""

    def payload(session: Session, batch: int) -> bytes:
        own = select(Batch.payload).filter_by(id=batch).execution_options(binary=True)
        return session.execute(own).scalar_one()

    stored, cache = defaultdict(list), BatchCache()
    for row in _rows(database, run, trial, roles):
        again = partial(database.transact, payload, row.id)
        stored[row.role].append(cache.add_checked(row.payload, again))
    return stored
