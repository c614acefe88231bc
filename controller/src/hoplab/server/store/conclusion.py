"""The end of a run that has had nodes, and what it means for their quarantine."""

from collections.abc import Mapping
from uuid import UUID

from sqlalchemy.orm import Session

from hoplab.model.results import selftest
from hoplab.model.results.trial import Status
from hoplab.server.store import nodes, queue, recovery, run_roles
from hoplab.server.store.tables import Run


def conclude(
    session: Session,
    run_id: UUID,
    status: Status,
    error: str | None,
    blamed: Mapping[str, str],
    is_one_machine: bool,
) -> None:
    """`blamed` is by role, and adds to the blame from the run's earlier attempts."""
    if not queue.finish(session, run_id, status, error):
        return
    run = session.get_one(Run, run_id)
    # The one-machine lab replaces its own nodes.
    if not is_one_machine and run.name != selftest.RUN_NAME:
        recovery.blame(session, run_id, blamed)
        cleared = run_roles.node_ids(session, run_id).values() if status == "succeeded" else ()
        nodes.keep_score(session, list(cleared), {UUID(n): why for n, why in run.blamed.items()})
    run.blamed = {}
