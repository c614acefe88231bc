"""A running run's way through a fault: its trial is set aside, it waits, and it goes on.

A run waits if it is `running` and has `waiting_for`. It keeps its nodes and channels meanwhile.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from uuid import UUID

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.orm import Session

from hoplab.engine.schedule import retries
from hoplab.engine.schedule.retries import Fault
from hoplab.engine.schedule.spares import spares_for
from hoplab.experiment.experiment import Recovery
from hoplab.model.results.run import Retry
from hoplab.model.results.trial import Outcome
from hoplab.model.wire.base import RunAttempt
from hoplab.model.wire.messages import Hello, Inventory
from hoplab.server.auth.access import CONTROLLER
from hoplab.server.store import audit, batches, queue, run_roles, scheduling
from hoplab.server.store.nodes import REVOKED
from hoplab.server.store.tables import Digest, Node, Run, RunNode, Trial

_RESUMED = "the run was resumed after the controller or its database had stopped"
_ITS_NODES = "its nodes to come back"


@dataclass(frozen=True)
class Overview:
    running: set[UUID]
    to_cancel: dict[UUID, str | None]
    """With the reason."""
    has_queue: bool


@dataclass(frozen=True)
class Interruption:
    """What the wait for a run's nodes needs to know."""

    fault: Fault
    nodes_by_role: dict[str, UUID]
    """Empty if no trial is left to do."""
    names: dict[str, str]
    """By role."""
    recovery: Recovery
    virtual: bool
    pause_seconds: float = 0
    away_seconds: int = 0
    """For how long its last trial may keep nodes out of the controller's reach."""


def overview(session: Session) -> Overview:
    running = select(Run.id, Run.cancel_requested, Run.error).filter_by(status="running")
    found = session.execute(running).all()
    return Overview(
        {run.id for run in found},
        {run.id: run.error for run in found if run.cancel_requested},
        bool(session.scalar(select(exists().where(Run.status == "queued")))),
    )


def settings_of(run: Run) -> Recovery:
    return Recovery.model_validate(run.experiment.get("recovery") or {})


def _retries_of(run: Run, trial: int) -> int:
    """A resumption gives each trial its retries anew."""
    since = run.resumptions[-1]["attempt"] if run.resumptions else 0
    return sum(each["trial"] == trial and each["attempt"] >= since for each in run.retries)


def may_retry(session: Session, run_id: UUID, trial: int) -> bool:
    run = session.get_one(Run, run_id)
    recovery = settings_of(run)
    return bool(recovery.wait) and _retries_of(run, trial) < recovery.retries


def _running(session: Session, run_id: UUID) -> Run | None:
    run = session.get(Run, run_id, with_for_update={"key_share": True})
    return run if run and run.status == "running" else None


def interrupt(session: Session, run_id: UUID, fault: Fault) -> Interruption | Fault | None:
    """Sets the trial in hand aside. Returns a fault if the run must fail with it, and None if it
    has ended. A run that waits already stays as it is."""
    if not (run := _running(session, run_id)):
        return None
    recovery, in_a_row, peers = settings_of(run), 0, None
    if fault.cause == "node" and not recovery.wait:
        return fault
    if not run.waiting_for:
        unfinished = select(Trial).filter_by(run_id=run_id, finished_at=None).with_for_update()
        trial = session.scalar(unfinished)
        if trial:
            peers = next(plan.get("peers") for plan in trial.plans.values())
        in_a_row = _take_back(session, run, trial, fault) if trial else _stall(session, run, fault)
        if run.lost >= retries.MOST_LOST:
            why = f"{run.lost} trials in a row ran out of retries; last: {fault.reason}"
            return replace(fault, reason=why)
        if run.stalls > retries.most_stalls(recovery.retries):
            why = f"{run.stalls} attempts in a row began no trial; last: {fault.reason}"
            return replace(fault, reason=why)
        run.sitting, run.waiting_for = run.sitting + 1, _ITS_NODES
        audit.note(session, CONTROLLER, "run.resume", run_id, fault.reason)
    played = select(RunNode.role, Node.id, Node.name).join(Node).where(RunNode.run_id == run_id)
    nodes = {node.role: node for node in session.execute(played)}
    roles = list(run.roles) if run.trials_finished < run.trials_planned else []
    return Interruption(
        fault,
        {role: nodes[role].id for role in roles},
        {role: nodes[role].name for role in roles},
        recovery,
        run.virtual,
        retries.pause_seconds(in_a_row),
        peers["seconds"] if peers else 0,
    )


def _stall(session: Session, run: Run, fault: Fault) -> int:
    run.stalls += 1
    waited = f"the run was interrupted between trials: {fault.reason}"
    queue.warn(session, run.id, _RESUMED if fault == retries.CONTROLLER_STOPPED else waited)
    return run.stalls


def _take_back(session: Session, run: Run, trial: Trial, fault: Fault) -> int:
    """Returns how often in a row the run has been interrupted."""
    now, run.stalls = session.execute(select(func.now())).scalar_one(), 0
    if (tried := _retries_of(run, trial.index)) >= settings_of(run).retries:
        error = fault.reason + f" (the trial was begun {tried + 1} times)" * bool(tried)
        trial.outcome = Outcome(status="failed", error=error).model_dump(mode="json")
        trial.finished_at, run.trials_finished = now, run.trials_finished + 1
        run.lost += 1
        session.execute(delete(Digest).filter_by(run_id=run.id, part=trial.index))
        blame(session, run.id, {fault.role: fault.reason} if fault.role else {})
        return run.lost
    if fault.cause == "controller":
        queue.warn(session, run.id, f"{_RESUMED}; trial {trial.index} was begun again")
    retry = Retry(trial=trial.index, attempt=trial.attempt, at=now, **vars(fault))
    run.retries = [*run.retries, retry.model_dump(mode="json")]
    batches.set_aside(session, trial)
    return tried + 1


def blame(session: Session, run_id: UUID, by_role: Mapping[str, str]) -> None:
    if by_role:
        run, nodes = session.get_one(Run, run_id), run_roles.node_ids(session, run_id)
        run.blamed = run.blamed | {str(nodes[role]): why for role, why in by_role.items()}


def note_wait(session: Session, run: UUID, what: str) -> Fault | None:
    """Returns a fault if the wait is in vain."""
    session.execute(update(Run).filter_by(id=run, status="running").values(waiting_for=what))
    own = select(Node.name, RunNode.role).join(RunNode).where(RunNode.run_id == run)
    if gone := session.execute(own.where(Node.condition == "revoked")).first():
        return Fault("node", f"node {gone.name} (role {gone.role}) left the run: {REVOKED}")
    return None


def go_on(
    session: Session,
    run_id: UUID,
    nodes_by_role: Mapping[str, UUID],
    absent: Collection[str],
    online: Mapping[UUID, Inventory],
    hellos: Mapping[UUID, Hello],
) -> tuple[RunAttempt, dict[str, UUID]] | None:
    """Gives the `absent` roles to spare nodes. None if there are too few, or the run has ended."""
    queue.take_turn(session)
    if not (run := _running(session, run_id)) or run.cancel_requested:
        return None
    chosen = dict(nodes_by_role)
    if absent:
        left = 1 - run.trials_finished / run.trials_planned
        request = replace(queue.request_of(run), seconds=run.expected_seconds * left)
        lab = scheduling.lab_state(session, online, grows=False)
        spares = spares_for(request, {role: chosen[role] for role in absent}, lab)
        if len(spares) < len(absent):
            return None
        chosen |= {role: spare.id for role, spare in spares.items()}
    if chosen:
        now = session.execute(select(func.now())).scalar_one()
        for swap in run_roles.assign(session, run, chosen, hellos, now):
            names = f"role {swap.role}: {swap.before.name} to {swap.after.name}"
            audit.note(session, CONTROLLER, "run.swap", run_id, names)
    run.waiting_for = None
    return RunAttempt(run_id, run.sitting), chosen
