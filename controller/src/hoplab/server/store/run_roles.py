"""Which node has each role of a run, and which had it before."""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from hoplab.model.results.run import NodeSnapshot, Swap, nodes_during
from hoplab.model.wire.base import RunAttempt
from hoplab.model.wire.messages import Hello
from hoplab.server.store.tables import Lease, Run, RunNode


def node_ids(session: Session, run: UUID) -> dict[str, UUID]:
    found = select(RunNode.role, RunNode.node_id).filter_by(run_id=run)
    return dict(session.execute(found).tuples().all())


def snapshots(session: Session, run: UUID) -> dict[str, NodeSnapshot]:
    found = session.execute(select(RunNode.role, RunNode.player).filter_by(run_id=run))
    return {role: NodeSnapshot.model_validate(player) for role, player in found}


def during(session: Session, attempt: RunAttempt) -> dict[str, NodeSnapshot]:
    swaps = [Swap.model_validate(each) for each in session.get_one(Run, attempt.run).swaps]
    return nodes_during(attempt.number, snapshots(session, attempt.run), swaps)


def _is_same(one: NodeSnapshot, other: NodeSnapshot) -> bool:
    """In all that a trial is verified or judged by."""
    compared = ("public_key", "virtual", "hardware", "versions")
    return all(getattr(one, name) == getattr(other, name) for name in compared)


def assign(
    session: Session,
    run: Run,
    nodes_by_role: Mapping[str, UUID],
    hellos: Mapping[UUID, Hello],
    now: datetime,
) -> list[Swap]:
    """Leases the nodes to the run's next attempt. Returns what has changed since its last."""
    players, swaps = snapshots(session, run.id), list[Swap]()
    for role, node in nodes_by_role.items():
        after = NodeSnapshot.of(hellos[node])
        if not _is_same(before := players.setdefault(role, after), after):
            players[role] = after
            swaps.append(Swap(role=role, attempt=run.sitting, before=before, after=after, at=now))
    if swaps:
        run.swaps = [*run.swaps, *(swap.model_dump(mode="json") for swap in swaps)]
    for table in (Lease, RunNode):
        session.execute(delete(table).filter_by(run_id=run.id))
    rows = [{"run_id": run.id, "node_id": node} for node in nodes_by_role.values()]
    session.execute(insert(Lease), rows)
    played = [
        row | {"role": role, "player": players[role].model_dump(mode="json")}
        for row, role in zip(rows, nodes_by_role, strict=True)
    ]
    session.execute(insert(RunNode), played)
    return swaps
