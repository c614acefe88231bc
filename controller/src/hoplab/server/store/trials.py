"""A trial's start and end."""

from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from pydantic_core import to_json
from sqlalchemy import JSON, Executable, Text, bindparam, cast, func, insert, select, update
from sqlalchemy.orm import Session

from hoplab.experiment import experiment
from hoplab.experiment.plan import Plan
from hoplab.model.results.trial import Outcome, TrialHead
from hoplab.model.wire.base import RunAttempt
from hoplab.server.store.database import Database
from hoplab.server.store.tables import Run, Trial

_HEAD = [getattr(Trial, name) for name in TrialHead.model_fields]
_JSON = cast(bindparam("json", type_=Text), JSON)
_START = insert(Trial).values(plans=_JSON).returning(*_HEAD)
_COUNT = (
    update(Run)
    .where(Run.id == bindparam("run"), Run.status == "running")
    .values(trials_finished=Run.trials_finished + 1, stalls=0, lost=0)
    .returning(Run.id)
)
_FINISH = (
    update(Trial)
    .filter_by(run_id=bindparam("run"), index=bindparam("trial"))
    .values(outcome=_JSON, finished_at=func.now())
    .returning(*_HEAD)
)


def _as_json(value: object) -> dict[str, str]:
    """Without a detour through dictionaries, which is slow for hundreds of nodes."""
    return {"json": to_json(value, by_alias=True).decode()}


def _write(session: Session, statement: Executable, values: Mapping[str, Any]) -> TrialHead:
    written = session.connection().execute(statement, values).one()
    return TrialHead.model_validate(dict(zip(TrialHead.model_fields, written, strict=True)))


def start(
    session: Session,
    attempt: RunAttempt,
    trial: experiment.Trial,
    position: int,
    plans: Mapping[str, Plan],
) -> TrialHead:
    row = {
        "run_id": attempt.run,
        "sitting": attempt.number,
        "index": trial.index,
        "position": position,
        "repeat": trial.repeat,
        "params": trial.point.params,
        "protocol": trial.point.protocol.model_dump(mode="json"),
    }
    return _write(session, _START, row | _as_json(plans))


def finish(session: Session, run: UUID, index: int, outcome: Outcome) -> TrialHead | None:
    """None if the run has been ended meanwhile."""
    if not session.connection().scalar(_COUNT, {"run": run}):
        return None
    return _write(session, _FINISH, {"run": run, "trial": index} | _as_json(outcome))


def finished(database: Database, run: UUID) -> Iterator[tuple[int, Outcome]]:
    """By index."""
    ended = select(Trial.index, Trial.outcome).where(
        Trial.run_id == run, Trial.finished_at.is_not(None)
    )
    for index, outcome in database.stream(ended, at_once=16):
        yield index, Outcome.model_validate(outcome)
