"""A run's way into the queue, and to its end. Each change of status is one transaction."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast
from uuid import UUID

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from hoplab import __version__
from hoplab.engine.schedule import reasons
from hoplab.engine.schedule.bands import bands_of
from hoplab.engine.schedule.facts import NodeSelector, Priority, Request, folded
from hoplab.engine.schedule.matching import Pool
from hoplab.engine.schedule.needs import expected_seconds, needs_of
from hoplab.errors import BadInput, Conflict, Forbidden
from hoplab.experiment.experiment import Experiment, NodeChoice
from hoplab.kinds.radios.base import Band
from hoplab.model import limits
from hoplab.model.results.run import UNFINISHED, HoldMode
from hoplab.model.results.trial import Outcome, Status
from hoplab.model.section import fold
from hoplab.model.wire.abilities import SHELL, Ability
from hoplab.model.wire.messages import Inventory
from hoplab.server.auth.access import Caller
from hoplab.server.store import audit, nodes, shares
from hoplab.server.store.tables import AirClaim, Lease, Run, Trial, User

MOST_WAITING_PER_USER = 1000
TOO_WIDE = "not every interval is within"
"""In the warning of a run whose `until` was not met. Resuming the run withdraws it."""
_STANDING_SECONDS = 3600
"""What the scheduler reckons with for a standing network."""
_SCHEDULING_LOCK = int.from_bytes(b"queue")


@dataclass(frozen=True)
class Entry:
    run: UUID
    source: str
    experiment: Experiment
    virtual: bool
    priority: Priority
    replay_of: str | None = None
    roles: Mapping[str, NodeChoice] | None = None
    """In place of the experiment's."""
    hold: HoldMode | None = None
    tags: Sequence[str] = ()
    note: str = ""


def take_turn(session: Session) -> None:
    """Whatever changes who may have which node takes this lock first."""
    session.execute(select(func.pg_advisory_xact_lock(_SCHEDULING_LOCK)))


def _row(entry: Entry, owner: str) -> Run:
    experiment = entry.experiment.first_point() if entry.hold == "up" else entry.experiment
    seed = secrets.randbelow(2**32) if experiment.seed is None else experiment.seed
    needs, bands = needs_of(experiment), bands_of(experiment)
    for needed in needs.values() if entry.hold else ():
        needed.add(SHELL)
    return Run(
        id=entry.run,
        name=experiment.name,
        status="queued",
        source=entry.source,
        experiment=experiment.model_dump(mode="json", exclude_none=True) | {"seed": seed},
        roles={
            role: choice.model_dump(include={"name", "labels"})
            | {"needs": sorted(needs[role]), "bands": sorted(bands[role])}
            for role, choice in (entry.roles or experiment.nodes).items()
        },
        replay_of=entry.replay_of,
        seed=seed,
        virtual=entry.virtual,
        trials_planned=experiment.trial_count,
        controller_version=__version__,
        owner=owner,
        priority=entry.priority,
        expected_seconds=_STANDING_SECONDS if entry.hold == "up" else expected_seconds(experiment),
        hold=entry.hold,
        tags=sorted(set(entry.tags)),
        note=entry.note,
        overtaken=0,
    )


def request_of(run: Run) -> Request:
    roles = {
        role: NodeSelector(virtual=True)
        if run.virtual
        else NodeSelector(
            wanted["name"] and fold(wanted["name"]),
            folded(wanted["labels"]),
            frozenset(map(Ability, wanted.get("needs", ()))),
            frozenset(Band(*band) for band in wanted.get("bands", ())),
        )
        for role, wanted in run.roles.items()
    }
    priority = cast(Priority, run.priority)
    return Request(run.id, roles, run.owner, priority, run.expected_seconds, run.overtaken)


def preview_nodes(
    session: Session, by: Caller, entry: Entry, online: Mapping[UUID, Inventory]
) -> tuple[dict[str, str], str | None]:
    """The node that each role would get, and why the run could never start."""
    request, pool = request_of(_row(entry, by.user)), Pool(nodes.candidates(session, online))
    busy = set(session.scalars(select(Lease.node_id)))
    chosen = pool.allocate(request, lambda _, node: not node.absence, lambda node: node.id in busy)
    names = {role: node.name for role, node in (chosen or pool.largest(request)).items()}
    return names, reasons.never(request, pool)


def submit(
    session: Session, by: Caller, entry: Entry, online: Mapping[UUID, Inventory], grows: bool
) -> None:
    """Submitting the same id and source again changes nothing, so a client may retry."""
    if entry.priority == "high":
        by.require("admin", "the priority high")
    run = _row(entry, by.user)
    never = None
    if not (grows and entry.virtual):
        never = reasons.never(request_of(run), Pool(nodes.candidates(session, online)))
    take_turn(session)
    if known := session.get(Run, entry.run):
        if (known.source, known.owner) != (entry.source, by.user):
            raise Conflict(f"the id {entry.run} belongs to a run of another experiment")
        return
    if audit.was_deleted(session, entry.run):
        # Nodes, Prometheus and browsers may still hold something under it.
        raise Conflict(f"the id {entry.run} belonged to a run that was deleted. Choose a new one.")
    if never:
        raise BadInput(never)
    require_place(session, by)
    session.add(run)
    audit.note(session, by.user, "run.submit", run.id, run.name)


def require_place(session: Session, by: Caller) -> None:
    """For one more run in the queue."""
    require_experimenter(session, by)
    waiting = select(func.count()).where(Run.status == "queued", Run.owner == by.user)
    if (session.scalar(waiting) or 0) >= MOST_WAITING_PER_USER:
        raise Conflict(f"{by.user} has {MOST_WAITING_PER_USER} runs waiting, the limit")


def require_experimenter(session: Session, by: Caller) -> None:
    """Again, under the lock: an eviction may have come since the request was let in."""
    if (user := session.get_one(User, by.user)).removed or user.role == "viewer":
        raise Forbidden(f"{by.user} may no longer run experiments")


def require_keys(run: Run, authority_key: bytes) -> None:
    if run.authority_key not in (None, authority_key):
        raise Conflict("the run cannot be resumed: it began under a controller with other keys")


def begin(session: Session, run_id: UUID, authority_key: bytes) -> Experiment:
    """Returns the run's experiment, with its seed."""
    run = session.get_one(Run, run_id)
    require_keys(run, authority_key)
    run.authority_key = authority_key
    experiment = Experiment.model_validate(run.experiment)
    if run.virtual and (picky := [role for role, c in experiment.nodes.items() if c.is_picky]):
        warn(
            session, run_id, f"virtual nodes stood in for the nodes asked for as {', '.join(picky)}"
        )
    return experiment


def hold_of(session: Session, run_id: UUID) -> HoldMode | None:
    return cast(HoldMode | None, session.get_one(Run, run_id).hold)


def plan_another(session: Session, run_id: UUID) -> int:
    """For a standing network, whose run has a repetition for each trial. Gives its index."""
    run = session.get_one(Run, run_id, with_for_update=True)
    if run.trials_finished >= limits.TRIALS:
        raise Conflict(f"the network has been measured {limits.TRIALS:,} times, the limit")
    run.trials_planned = run.trials_finished + 1
    run.experiment = run.experiment | {"repeat": run.trials_planned}
    return run.trials_finished


def warn(session: Session, run_id: UUID, warning: str) -> None:
    if warning not in (run := session.get_one(Run, run_id)).warnings:
        run.warnings = [*run.warnings, warning]


def stop_early(session: Session, run: UUID) -> None:
    session.execute(update(Run).where(Run.id == run).values(trials_planned=Run.trials_finished))


def cancel(session: Session, by: Caller, run_id: UUID) -> str | None:
    """Returns what the run will give as its error."""
    run = session.get_one(Run, run_id, with_for_update=True)
    by.require_owner(run.owner, f"run {run_id}")
    if run.status in UNFINISHED and not run.cancel_requested:
        stop(session, run, None if run.owner == by.user else f"{by.user} cancelled it")
        audit.note(session, by.user, "run.cancel", run_id, run.name)
    elif run.status not in (*UNFINISHED, "cancelled"):
        raise Conflict(f"run {run_id} has already ended; its status is {run.status}")
    return run.error


def cancel_all_of(session: Session, owner: str, why: str) -> None:
    theirs = select(Run).where(Run.owner == owner, Run.status.in_(UNFINISHED))
    for run in session.scalars(theirs.with_for_update()).all():
        stop(session, run, why)


def stop(session: Session, run: Run, why: str | None) -> None:
    """The dispatcher ends one that is running, once its nodes are restored."""
    if run.status == "queued":
        finish(session, run.id, "cancelled", why)
    else:
        run.cancel_requested, run.error = True, why


def finish(session: Session, run_id: UUID, status: Status, error: str | None) -> bool:
    """Frees the run's nodes. A run that has ended stays as it ended, and gives False."""
    if owner := session.scalar(select(Run.owner).filter_by(id=run_id, status="running")):
        # Before the run, in the order in which removing a user locks the two.
        session.get(User, owner, with_for_update={"key_share": True})
    run = session.get(Run, run_id, with_for_update=True)
    if run is None or run.status not in UNFINISHED:
        return False
    now = session.execute(select(func.now())).scalar_one()
    run.status, run.error, run.waiting_for, run.finished_at = status, error, None, now
    outcome = Outcome(status=status, error=error).model_dump(mode="json")
    cut_short = update(Trial).where(Trial.run_id == run_id, Trial.finished_at.is_(None))
    session.execute(cut_short.values(outcome=outcome, finished_at=now))
    session.execute(delete(AirClaim).filter_by(run_id=run_id))
    freed = session.scalars(delete(Lease).filter_by(run_id=run_id).returning(Lease.node_id)).all()
    if run.leased_at:
        shares.charge(session, run.owner, len(freed) * (now - run.leased_at).total_seconds())
    return True


def fail_unfinished(session: Session, error: str) -> None:
    for run in session.scalars(select(Run.id).where(Run.status.in_(UNFINISHED))).all():
        finish(session, run, "failed", error)


def most_virtual_roles(session: Session) -> int:
    """The virtual nodes that the largest unfinished run needs."""
    waiting = select(Run.roles).where(Run.status.in_(UNFINISHED), Run.virtual)
    return max(map(len, session.scalars(waiting)), default=0)
