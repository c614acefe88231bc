"""Reading runs back."""

import re
from uuid import UUID

from sqlalchemy import ColumnElement, Text, bindparam, literal_column, select
from sqlalchemy.orm import Session

from hoplab.engine.analysis.compare import compare_runs
from hoplab.engine.analysis.pauses import pause_warnings
from hoplab.engine.analysis.summary import concluded
from hoplab.errors import BadInput, NotFound
from hoplab.experiment.experiment import Experiment
from hoplab.model.problems import quoted
from hoplab.model.results.run import (
    UNFINISHED,
    Resumption,
    Retry,
    RunProgress,
    RunResult,
    RunSummary,
    SignedBatch,
    Swap,
)
from hoplab.model.results.trial import TrialHead, TrialResult, analysis_of
from hoplab.server.store import run_roles
from hoplab.server.store.tables import Batch, Run, SetAside, Trial
from hoplab.studies import replay

NEWEST_FIRST = (Run.created_at.desc(), Run.id)
# Made once, since a command that follows a run asks at each trial.
_BETWEEN = select(Run.id).where(Run.id.between(bindparam("first"), bindparam("last"))).limit(2)
_IN_HAND = select(*(getattr(Trial, name) for name in TrialHead.model_fields)).where(
    Trial.run_id == bindparam("run"), Trial.finished_at.is_(None)
)


def _bounds(start: str) -> dict[str, UUID]:
    if not re.fullmatch("[0-9a-f]{4,32}", digits := start.lower().replace("-", "")):
        return {}
    return {"first": UUID(digits.ljust(32, "0")), "last": UUID(digits.ljust(32, "f"))}


def ids_from(start: str) -> list[ColumnElement[bool]]:
    return [Run.id.between(ids["first"], ids["last"])] if (ids := _bounds(start)) else []


def find(session: Session, reference: str) -> UUID:
    """By id, by the start of one, or `latest`."""
    text = reference.strip().lower()
    if text == "latest":
        if run := session.scalar(select(Run.id).order_by(*NEWEST_FIRST).limit(1)):
            return run
        raise NotFound("there are no runs yet")
    bounds = _bounds(text)
    found = session.connection().scalars(_BETWEEN, bounds).all() if bounds else []
    if len(found) > 1:
        raise BadInput(f"several runs start with {quoted(text)}. Give more of the id.")
    if not found:
        hint = 'Give an id from `hoplab runs`, at least its first four digits, or "latest".'
        raise NotFound(f"no run {quoted(reference)}. {hint}")
    return found[0]


def _summary(run: Run) -> RunSummary:
    return RunSummary.model_validate(run, from_attributes=True)


def _head(trial: Trial) -> TrialHead:
    return TrialHead.model_validate(trial, from_attributes=True)


def trial_result(trial: Trial) -> TrialResult:
    return TrialResult.model_validate(dict(_head(trial)) | (trial.outcome or {"status": "running"}))


def revision(session: Session, run: UUID) -> str:
    """For caches. It changes with the run's row, so also when the run is resumed, or is deleted
    and then imported."""
    written_by = literal_column("xmin").cast(Text)
    return session.execute(select(written_by).select_from(Run).where(Run.id == run)).scalar_one()


def retries(session: Session, run: UUID) -> list[Retry]:
    return [Retry.model_validate(each) for each in session.get_one(Run, run).retries]


def experiment(session: Session, run: UUID) -> Experiment:
    return Experiment.stored(session.get_one(Run, run).experiment)


def latest_trials(session: Session, run: UUID, count: int) -> list[TrialResult]:
    """The last to start comes first."""
    latest = select(Trial).filter_by(run_id=run).order_by(Trial.started_at.desc()).limit(count)
    return [trial_result(trial) for trial in session.scalars(latest)]


def progress(session: Session, run: UUID) -> RunProgress:
    row = session.get_one(Run, run)
    trial = session.execute(_IN_HAND, {"run": run}).mappings().first()
    more = {"trial": trial, "hold": row.hold}
    return RunProgress.model_validate(dict(_summary(row)) | more)


def holding(session: Session, owner: str) -> list[RunProgress]:
    """That user's unfinished runs that hold their trials, newest first."""
    own = select(Run.id).where(
        Run.owner == owner, Run.hold.is_not(None), Run.status.in_(UNFINISHED)
    )
    return [progress(session, run) for run in session.scalars(own.order_by(*NEWEST_FIRST)).all()]


def result(session: Session, run_id: UUID) -> RunResult:
    run = session.get_one(Run, run_id)
    if run.imported:
        return _measured(session, run)
    found = concluded(_measured(session, run))
    found.warnings = [*found.warnings, *pause_warnings(found)]
    if run.replay_of in replay.names():
        found.comparison = list(replay.compare_with_paper(run.replay_of, found))
    elif run.replay_of and (original := session.get(Run, UUID(run.replay_of))):
        found = found.model_copy(update=dict(compare_runs(_measured(session, original), found)))
    return found


def _measured(session: Session, run: Run) -> RunResult:
    if run.imported:
        own = {"tags": run.tags, "note": run.note}
        return RunResult.model_validate(run.imported | {"imported": True} | own)
    run_id = run.id
    nodes_by_role = run_roles.snapshots(session, run_id)
    rows = session.scalars(select(Trial).filter_by(run_id=run_id).order_by(Trial.index))
    trials = [trial_result(row) for row in rows]
    if run.experiment.get("extended_from"):
        place_of = Experiment.stored(run.experiment).place_of
        trials.sort(key=lambda trial: place_of(trial.index))
    return RunResult(
        **dict(_summary(run)),
        seed=run.seed,
        controller_version=run.controller_version,
        analysis=analysis_of(trials),
        warnings=run.warnings,
        nodes={role: nodes_by_role[role] for role in run.roles if role in nodes_by_role},
        trials=trials,
        experiment=run.experiment,
        replay_of=run.replay_of,
        retries=retries(session, run_id),
        swaps=[Swap.model_validate(each) for each in run.swaps],
        resumptions=[Resumption.model_validate(each) for each in run.resumptions],
    )


def source(session: Session, run: UUID) -> str:
    return session.get_one(Run, run).source


def batches(
    session: Session, run: UUID, after: int, limit: int, set_aside: bool = False
) -> list[SignedBatch]:
    table = SetAside if set_aside else Batch
    page = select(table).where(table.run_id == run, table.id > after).order_by(table.id)
    rows = session.scalars(page.limit(limit))
    return [SignedBatch.model_validate(row, from_attributes=True) for row in rows]


def trial_at(session: Session, run: UUID, position: int) -> tuple[TrialHead | None, list[str]]:
    """With the run's roles."""
    trial = session.scalar(select(Trial).filter_by(run_id=run, position=position))
    return _head(trial) if trial else None, list(session.get_one(Run, run).roles)
