"""Reading runs back."""

import re
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from hoplab import study
from hoplab.analysis.compare import compare_runs
from hoplab.analysis.result import (
    RunProgress,
    RunResult,
    RunSummary,
    SignedBatch,
    StoredSample,
    TrialHead,
    TrialResult,
)
from hoplab.analysis.summary import concluded
from hoplab.errors import BadInput, NotFound
from hoplab.spec.problems import quoted
from hoplab.store.tables import Batch, Run, RunNode, Sample, Trial

_NEWEST_FIRST = (Run.created_at.desc(), Run.id)


def find(session: Session, reference: str) -> UUID:
    """By id, by the start of one, or `latest`."""
    text = reference.strip().lower()
    if text == "latest":
        if run := session.scalar(select(Run.id).order_by(*_NEWEST_FIRST).limit(1)):
            return run
        raise NotFound("there are no runs yet")
    found: list[UUID] = []
    if re.fullmatch("[0-9a-f]{4,32}", digits := text.replace("-", "")):
        within = Run.id.between(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f")))
        found += session.scalars(select(Run.id).where(within).limit(2))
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


def summaries(session: Session, limit: int, offset: int) -> list[RunSummary]:
    page = select(Run).order_by(*_NEWEST_FIRST).limit(limit).offset(offset)
    return [_summary(run) for run in session.scalars(page)]


def progress(session: Session, run: UUID) -> RunProgress:
    summary = _summary(session.get_one(Run, run))
    trial = session.scalar(select(Trial).where(Trial.run_id == run, Trial.finished_at.is_(None)))
    return RunProgress(**dict(summary), trial=_head(trial) if trial else None)


def result(session: Session, run_id: UUID) -> RunResult:
    run = session.get_one(Run, run_id)
    if run.imported:
        return _measured(session, run)
    found = concluded(_measured(session, run))
    if run.replay_of in study.names():
        found.comparison = list(study.compare_with_paper(run.replay_of, found))
    elif run.replay_of and (original := session.get(Run, UUID(run.replay_of))):
        found = found.model_copy(update=dict(compare_runs(_measured(session, original), found)))
    return found


def _measured(session: Session, run: Run) -> RunResult:
    if run.imported:
        return RunResult.model_validate(run.imported | {"imported": True})
    run_id = run.id
    players = {n.role: n.player for n in session.scalars(select(RunNode).filter_by(run_id=run_id))}
    trials = session.scalars(select(Trial).filter_by(run_id=run_id).order_by(Trial.index))
    return RunResult(
        **dict(_summary(run)),
        seed=run.seed,
        controller_version=run.controller_version,
        warnings=run.warnings,
        nodes={role: players[role] for role in run.roles if role in players},
        trials=[
            TrialResult.model_validate(dict(_head(t)) | (t.outcome or {"status": "running"}))
            for t in trials
        ],
        experiment=run.experiment,
        replay_of=run.replay_of,
    )


def source(session: Session, run: UUID) -> str:
    return session.get_one(Run, run).source


def samples(session: Session, run: UUID, after: int, limit: int) -> list[StoredSample]:
    page = (
        select(*Sample.__table__.columns, Batch.trial, Batch.role)
        .join(Batch)
        .where(Batch.run_id == run, Sample.id > after)
        .order_by(Sample.id)
        .limit(limit)
    )
    return [StoredSample.model_validate(row) for row in session.execute(page).mappings()]


def batches(session: Session, run: UUID, after: int, limit: int) -> list[SignedBatch]:
    page = select(Batch).where(Batch.run_id == run, Batch.id > after).order_by(Batch.id)
    rows = session.scalars(page.limit(limit))
    return [SignedBatch.model_validate(row, from_attributes=True) for row in rows]
