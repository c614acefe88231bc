"""Putting an ended run back in the queue, to do the trials that it lacks."""

from collections.abc import Mapping
from datetime import datetime
from typing import cast
from uuid import UUID

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from hoplab.engine.schedule import reasons
from hoplab.engine.schedule.matching import Pool
from hoplab.engine.schedule.needs import expected_seconds
from hoplab.errors import BadInput, Conflict
from hoplab.experiment.experiment import Experiment
from hoplab.model.results.run import UNFINISHED, Resumption, Retry
from hoplab.model.results.trial import Status
from hoplab.model.wire.abilities import SHELL
from hoplab.model.wire.messages import Inventory
from hoplab.server.auth.access import Caller
from hoplab.server.store import audit, batches, nodes, queue, recovery
from hoplab.server.store.tables import Digest, Node, Run, RunNode, Trial

_LONGEST_REASON = 500


def resume(
    session: Session,
    by: Caller,
    run_id: UUID,
    repeat: int | None,
    online: Mapping[UUID, Inventory],
    authority_key: bytes,
    grows: bool,
) -> None:
    """A run that is under way or has nothing to do stays as it is, so a client may retry."""
    queue.take_turn(session)
    run = session.get_one(Run, run_id, with_for_update=True)
    by.require_owner(run.owner, f"run {run_id}")
    if run.imported:
        raise Conflict("an imported run belongs to another lab, and cannot be resumed. Replay it.")
    before = Experiment.stored(run.experiment, to_run=True)
    changes = before.extension_to(before.repeat if repeat is None else repeat)
    if run.status in UNFINISHED:
        if changes["repeat"] != before.repeat:
            raise Conflict(f"run {run_id} has not ended. Wait for it, and extend it then.")
        return
    if run.status == "succeeded" and changes["repeat"] * len(before.points) <= run.trials_finished:
        return
    queue.require_keys(run, authority_key)
    queue.require_place(session, by)
    run.roles = {
        role: wanted | {"needs": [each for each in wanted.get("needs", ()) if each != SHELL]}
        for role, wanted in run.roles.items()
    }
    if not run.virtual:
        run.roles = _with_own_nodes(session, run, online)
    if not (grows and run.virtual):
        pool = Pool(nodes.candidates(session, online))
        if never := reasons.never(queue.request_of(run), pool):
            raise BadInput(never)

    now = session.execute(select(func.now())).scalar_one()
    _note(run, by, before.repeat, now)
    run.trials_finished = _keep_succeeded(session, run, now)
    run.experiment = run.experiment | changes
    after = before.model_copy(update=changes)
    run.trials_planned = after.trial_count
    run.expected_seconds = expected_seconds(after) * (1 - run.trials_finished / after.trial_count)
    run.warnings = [each for each in run.warnings if queue.TOO_WIDE not in each]
    run.status, run.error, run.finished_at, run.cancel_requested = "queued", None, None, False
    run.resumed_at, run.leased_at, run.hold = now, None, None
    run.stalls = run.lost = run.overtaken = run.digest_version = 0
    if run.priority == "high" and not by.has("admin"):
        run.priority = "normal"
    session.execute(delete(Digest).where(Digest.run_id == run_id, Digest.part < 0))
    audit.note(session, by.user, "run.resume", run_id, f"to {after.repeat} repetitions")


def _with_own_nodes(
    session: Session, run: Run, online: Mapping[UUID, Inventory]
) -> dict[str, object]:
    """Each role asks for the node that it had, or, if spares are allowed, for one like it."""
    roles, allows_spares = dict(run.roles), recovery.settings_of(run).spare
    played = select(RunNode.role, Node).join(Node).where(RunNode.run_id == run.id)
    for role, node in session.execute(played).tuples():
        if allows_spares and (node.condition or node.id not in online):
            roles[role] = roles[role] | {"name": None, "labels": node.labels}
        else:
            roles[role] = roles[role] | {"name": node.name}
    return roles


def _note(run: Run, by: Caller, repeat: int, now: datetime) -> None:
    run.sitting += 1
    noted = Resumption(
        attempt=run.sitting,
        by=by.user,
        at=now,
        ended_at=run.finished_at or now,
        status=cast(Status, run.status),
        error=run.error,
        repeat=repeat,
    )
    run.resumptions = [*run.resumptions, noted.model_dump(mode="json")]


def _keep_succeeded(session: Session, run: Run, now: datetime) -> int:
    """Sets the other trials aside, and returns how many are kept."""
    # The status is read here, since PostgreSQL cannot look into JSON that holds a NUL.
    every = select(Trial.index, Trial.outcome).filter_by(run_id=run.id).order_by(Trial.position)
    kept, others = 0, {}
    for index, outcome in session.execute(every.execution_options(yield_per=16)):
        assert outcome, "ending a run ends its trials"
        if outcome["status"] == "succeeded":
            kept += 1
        else:
            others[index] = ": ".join(filter(None, [outcome["status"], outcome["error"]]))
    retries = []
    for index, ending in others.items():
        trial = session.get_one(Trial, (run.id, index), with_for_update=True)
        reason = f"it had ended as {ending}"[:_LONGEST_REASON]
        retries.append(
            Retry(
                trial=index, attempt=trial.attempt, cause="resume", role=None, reason=reason, at=now
            )
        )
        batches.set_aside(session, trial)
    run.retries = [*run.retries, *(retry.model_dump(mode="json") for retry in retries)]
    return kept
