"""A trial's start and end."""

from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from pydantic_core import to_json
from sqlalchemy import JSON, ColumnElement, Text, cast, func, insert, literal, select, update
from sqlalchemy.orm import Session

from hoplab.experiment import experiment
from hoplab.experiment.plan import Plan
from hoplab.model.results.trial import Outcome, TrialHead
from hoplab.model.wire.base import RunAttempt
from hoplab.server.store.database import Database
from hoplab.server.store.tables import Run, Trial

_HEAD = [getattr(Trial, name) for name in TrialHead.model_fields]


def _as_json(value: object) -> ColumnElement[Any]:
    """Without a detour through dictionaries, which is slow for hundreds of nodes."""
    return cast(literal(to_json(value, by_alias=True).decode(), Text), JSON)


def start(
    session: Session,
    attempt: RunAttempt,
    trial: experiment.Trial,
    position: int,
    plans: Mapping[str, Plan],
) -> TrialHead:
    row = insert(Trial).values(
        run_id=attempt.run,
        attempt=attempt.number,
        index=trial.index,
        position=position,
        repeat=trial.repeat,
        params=trial.point.params,
        protocol=trial.point.protocol.model_dump(mode="json"),
        plans=_as_json(plans),
    )
    return TrialHead.model_validate(session.execute(row.returning(*_HEAD)).mappings().one())


def finish(session: Session, run: UUID, index: int, outcome: Outcome) -> TrialHead | None:
    """None if the run has been ended meanwhile."""
    counted = update(Run).where(Run.id == run, Run.status == "running")
    counted = counted.values(trials_finished=Run.trials_finished + 1, stalls=0, lost=0)
    if not session.scalar(counted.returning(Run.id)):
        return None
    ended = update(Trial).filter_by(run_id=run, index=index).returning(*_HEAD)
    ended = ended.values(outcome=_as_json(outcome), finished_at=func.now())
    return TrialHead.model_validate(session.execute(ended).mappings().one())


def finished(database: Database, run: UUID) -> Iterator[tuple[int, Outcome]]:
    """By index."""
    ended = select(Trial.index, Trial.outcome).where(
        Trial.run_id == run, Trial.finished_at.is_not(None)
    )
    for index, outcome in database.stream(ended, at_once=16):
        yield index, Outcome.model_validate(outcome)
