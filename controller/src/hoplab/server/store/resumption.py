"""Runs that are under way, and taking up those that nobody conducts."""

from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from hoplab.model.wire.base import RunAttempt
from hoplab.server.auth.access import CONTROLLER
from hoplab.server.store import audit, batches, queue
from hoplab.server.store.tables import Node, Run, RunNode, Trial

MOST_STALLS = 5
"""So that a run which itself brings the controller down cannot do so for ever."""


@dataclass(frozen=True)
class Overview:
    running: set[UUID]
    to_cancel: dict[UUID, str | None]
    """With the reason."""
    has_queue: bool


@dataclass(frozen=True)
class OrphanedRun:
    nodes_by_role: dict[str, UUID]
    names: dict[UUID, str]
    away_seconds: int
    """For how long its last trial may keep nodes out of the controller's reach."""


def overview(session: Session) -> Overview:
    running = select(Run.id, Run.cancel_requested, Run.error).filter_by(status="running")
    found = session.execute(running).all()
    return Overview(
        {run.id for run in found},
        {run.id: run.error for run in found if run.cancel_requested},
        bool(session.scalar(select(exists().where(Run.status == "queued")))),
    )


def orphan(session: Session, run: UUID) -> OrphanedRun:
    played = select(RunNode.role, Node.id, Node.name).join(Node).where(RunNode.run_id == run)
    nodes = {node.role: node for node in session.execute(played)}
    plans = session.scalar(select(Trial.plans).filter_by(run_id=run, finished_at=None)) or {}
    peers = next((plan.get("peers") for plan in plans.values()), None)
    return OrphanedRun(
        {role: nodes[role].id for role in session.get_one(Run, run).roles},
        {node.id: node.name for node in nodes.values()},
        peers["seconds"] if peers else 0,
    )


def note_wait(session: Session, run: UUID, what: str) -> None:
    session.execute(update(Run).filter_by(id=run, status="running").values(waiting_for=what))


def resume(session: Session, run_id: UUID) -> RunAttempt | None:
    """Sets the unfinished trial aside. None if the run cannot go on, or has ended."""
    run = session.get(Run, run_id, with_for_update={"key_share": True})
    if not run or run.status != "running":
        return None
    if run.stalls >= MOST_STALLS:
        why = f"the run was resumed {run.stalls} times, and never finished another trial"
        queue.finish(session, run_id, "failed", why)
        return None
    run.sitting, run.stalls, run.waiting_for = run.sitting + 1, run.stalls + 1, None
    warning = "the run was resumed after the controller or its database had stopped"
    unfinished = select(Trial).filter_by(run_id=run_id, finished_at=None).with_for_update()
    if trial := session.scalar(unfinished):
        batches.set_aside(session, trial)
        warning += f"; trial {trial.index} was begun again"
    queue.warn(session, run_id, warning)
    audit.note(session, CONTROLLER, "run.resume", run_id, f"after {run.trials_finished} trials")
    return RunAttempt(run_id, run.sitting)
