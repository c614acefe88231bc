"""Trials, and the signed batches and samples that belong to them."""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hoplab.analysis.result import Outcome
from hoplab.errors import Refusal
from hoplab.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.spec import experiment, limits
from hoplab.store.tables import Batch, Run, RunNode, Sample, Trial
from hoplab.wire import results
from hoplab.wire.base import Signed
from hoplab.wire.plan import Plan


def start(
    session: Session, run: UUID, trial: experiment.Trial, position: int, plans: Mapping[str, Plan]
) -> None:
    row = Trial(
        run_id=run,
        index=trial.index,
        position=position,
        repeat=trial.repeat,
        params=trial.point.params,
        protocol=trial.point.protocol.model_dump(mode="json"),
        plans={role: plan.model_dump(mode="json") for role, plan in plans.items()},
    )
    session.add(row)


def finish(session: Session, run: UUID, index: int, outcome: Outcome) -> None:
    counted = update(Run).where(Run.id == run, Run.status == "running")
    if session.scalar(counted.values(trials_finished=Run.trials_finished + 1).returning(Run.id)):
        trial = session.get_one(Trial, (run, index))
        trial.outcome, trial.finished_at = outcome.model_dump(mode="json"), func.now()


def add_batch(session: Session, node: UUID, signed: Signed, batch: results.Batch) -> None:
    """Stores a batch once, however often it is uploaded."""
    try:
        run = UUID(batch.run)
    except ValueError:
        raise Refusal("it names no run") from None
    role = session.scalar(select(RunNode.role).filter_by(run_id=run, node_id=node))
    if role != batch.role:
        raise Refusal("this node did not play that role in that run")
    in_range = batch.trial < limits.TRIALS and batch.number < 2**31
    if not in_range or session.get(Trial, (run, batch.trial)) is None:
        raise Refusal("the run has no such trial")
    insert_batch(session, run, signed, batch)


def insert_batch(session: Session, run: UUID, signed: Signed, batch: results.Batch) -> None:
    key = {"run_id": run, "trial": batch.trial, "role": batch.role, "number": batch.number}
    payload = signed.payload.encode()
    row = insert(Batch).values(**key, payload=payload, signature=signed.signature)
    batch_id = session.scalar(row.on_conflict_do_nothing().returning(Batch.id))
    if batch_id is None:
        if session.scalar(select(Batch.payload).filter_by(**key)) != payload:
            raise Refusal("another batch with this number is stored")
    elif batch.samples:
        rows = [
            sample.model_dump(exclude={"step"})
            | {"batch_id": batch_id, "measurement": sample.step - FIRST_MEASUREMENT_STEP}
            for sample in batch.samples
        ]
        session.execute(insert(Sample).execution_options(render_nulls=True), rows)


def batches_by_role(session: Session, run: UUID, index: int) -> dict[str, list[results.Batch]]:
    batches = defaultdict(list)
    stored = select(Batch.role, Batch.payload).filter_by(run_id=run, trial=index)
    for role, payload in session.execute(stored):
        batches[role].append(results.Batch.model_validate_json(payload))
    return batches
