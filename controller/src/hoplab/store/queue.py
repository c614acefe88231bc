"""A run's way from the queue to its end. Each change of status is one transaction."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hoplab import __version__, schedule
from hoplab.analysis.result import UNFINISHED, Outcome, Player, Status
from hoplab.errors import Conflict
from hoplab.schedule.needs import needs_of
from hoplab.spec.experiment import Experiment, NodeChoice
from hoplab.store.tables import Lease, Run, RunNode, Trial

_SCHEDULING_LOCK = int.from_bytes(b"queue")


def submit(
    session: Session,
    run: UUID,
    source: str,
    experiment: Experiment,
    virtual: bool,
    *,
    replay_of: str | None = None,
    roles: Mapping[str, NodeChoice] | None = None,
) -> None:
    """Submitting the same id and source again changes nothing, so a client may retry."""
    seed = secrets.randbelow(2**32) if experiment.seed is None else experiment.seed
    resolved = experiment.model_dump(mode="json", exclude_none=True) | {"seed": seed}
    needs = needs_of(experiment)
    row = insert(Run).values(
        id=run,
        name=experiment.name,
        status="queued",
        source=source,
        experiment=resolved,
        roles={
            r: c.model_dump(include={"name", "labels"}) | {"needs": sorted(needs[r])}
            for r, c in (roles or experiment.nodes).items()
        },
        replay_of=replay_of,
        seed=seed,
        virtual=virtual,
        trials_planned=experiment.trial_count,
        controller_version=__version__,
    )
    session.execute(row.on_conflict_do_nothing())
    if session.scalar(select(Run.source).where(Run.id == run)) != source:
        raise Conflict(f"the id {run} belongs to a run of another experiment")


def _request(run: Run) -> schedule.Request:
    roles = {role: dict(wanted) for role, wanted in run.roles.items()}
    needs = {role: frozenset(wanted.pop("needs", ())) for role, wanted in roles.items()}
    choices = {role: NodeChoice(**wanted) for role, wanted in roles.items()}
    return schedule.Request(run.id, choices, run.virtual, needs)


def start_what_fits(
    session: Session, online: Sequence[schedule.Candidate], players: Mapping[UUID, Player]
) -> dict[UUID, dict[str, UUID]]:
    """Leases nodes to queued runs, and returns each started run's node by role."""
    session.execute(select(func.pg_advisory_xact_lock(_SCHEDULING_LOCK)))
    queued = select(Run).where(Run.status == "queued").order_by(Run.created_at)
    runs = {run.id: run for run in session.scalars(queued.with_for_update())}
    requests = [_request(run) for run in runs.values()]
    decision = schedule.decide(requests, online, set(session.scalars(select(Lease.node_id))))
    for run, reason in decision.waiting.items():
        runs[run].waiting_for = reason
    for run, cast in decision.start.items():
        runs[run].status, runs[run].waiting_for = "running", None
        runs[run].started_at = runs[run].heartbeat_at = func.now()
        for role, node in cast.items():
            player = players[node.id].model_dump(mode="json")
            session.add(Lease(node_id=node.id, run_id=run))
            session.add(RunNode(run_id=run, role=role, node_id=node.id, player=player))
    return {run: {r: node.id for r, node in cast.items()} for run, cast in decision.start.items()}


def begin(session: Session, run_id: UUID, authority_key: bytes) -> Experiment:
    """Returns the run's experiment, with its seed."""
    run = session.get_one(Run, run_id)
    run.authority_key = authority_key
    experiment = Experiment.model_validate(run.experiment)
    if run.virtual and (picky := [role for role, c in experiment.nodes.items() if c.is_picky]):
        run.warnings = [f"virtual nodes stood in for the nodes asked for as {', '.join(picky)}"]
    return experiment


def warn(session: Session, run_id: UUID, warning: str) -> None:
    run = session.get_one(Run, run_id)
    run.warnings = [*run.warnings, warning]


def stop_early(session: Session, run: UUID) -> None:
    session.execute(update(Run).where(Run.id == run).values(trials_planned=Run.trials_finished))


def heartbeat(session: Session, run: UUID) -> bool:
    """Says whether the run should go on."""
    beat = update(Run).where(Run.id == run, Run.status == "running").values(heartbeat_at=func.now())
    return session.scalar(beat.returning(Run.cancel_requested)) is False


def request_cancel(session: Session, run_id: UUID) -> None:
    run = session.get_one(Run, run_id, with_for_update=True)
    if run.status == "queued":
        finish(session, run_id, "cancelled", None)
    elif run.status == "running":
        run.cancel_requested = True
    elif run.status != "cancelled":
        raise Conflict(f"run {run_id} has already ended; its status is {run.status}")


def finish(session: Session, run_id: UUID, status: Status, error: str | None) -> None:
    """Frees the run's nodes. A run that has ended stays as it ended."""
    run = session.get(Run, run_id, with_for_update=True)
    if run is None or run.status not in UNFINISHED:
        return
    run.status, run.error, run.waiting_for, run.finished_at = status, error, None, func.now()
    outcome = Outcome(status=status, error=error).model_dump(mode="json")
    cut_short = update(Trial).where(Trial.run_id == run_id, Trial.finished_at.is_(None))
    session.execute(cut_short.values(outcome=outcome, finished_at=func.now()))
    session.execute(delete(Lease).where(Lease.run_id == run_id))


def fail_orphans(session: Session, silent_for: timedelta) -> int:
    """Ends the runs whose controller has died. Their nodes have restored themselves by now."""
    orphans = select(Run.id).where(
        Run.status == "running", Run.heartbeat_at < func.now() - silent_for
    )
    runs = session.scalars(orphans).all()
    for run in runs:
        finish(session, run, "failed", "the controller stopped during the run")
    return len(runs)


def fail_unfinished(session: Session, error: str) -> None:
    for run in session.scalars(select(Run.id).where(Run.status.in_(UNFINISHED))).all():
        finish(session, run, "failed", error)


def most_virtual_roles(session: Session) -> int:
    """The virtual nodes that the largest unfinished run needs."""
    waiting = select(Run.roles).where(Run.status.in_(UNFINISHED), Run.virtual)
    return max(map(len, session.scalars(waiting)), default=0)
