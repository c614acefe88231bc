"""Keeps the rows behind the views up to date."""

import logging
from typing import Any
from uuid import UUID

from sqlalchemy import select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hoplab.engine.analysis.digest import Rows, run_rows, trial_rows
from hoplab.experiment.experiment import Experiment
from hoplab.model.results.run import UNFINISHED
from hoplab.model.results.trial import TrialResult
from hoplab.server.store import history
from hoplab.server.store.tables import Digest, Run

VERSION = 3
"""Raise it when the rows change, and every run's are made again."""
_WHOLE_RUN = -1
_ROW = insert(Digest)
_PUT = _ROW.on_conflict_do_update(
    index_elements=["run_id", "part"], set_={"rows": _ROW.excluded.rows}
)

log = logging.getLogger(__name__)


def _storable(value: Any) -> Any:
    """JSONB cannot hold NUL."""
    if isinstance(value, dict):
        return {key: _storable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_storable(inner) for inner in value]
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _put(session: Session, run: UUID, part: int, rows: Rows) -> None:
    session.connection().execute(_PUT, {"run_id": run, "part": part, "rows": _storable(rows)})


def note_trial(
    session: Session, run: UUID, experiment: Experiment, trial: TrialResult, nodes: dict[str, str]
) -> None:
    _put(session, run, trial.index, trial_rows(experiment, trial, nodes))


def catch_up(session: Session) -> bool:
    """Digests the newest ended run that is behind, and says whether there was one."""
    behind = select(Run.id).where(Run.digest_version < VERSION, Run.status.not_in(UNFINISHED))
    newest = behind.order_by(Run.created_at.desc()).limit(1)
    if not (run := session.scalar(newest.with_for_update(skip_locked=True, key_share=True))):
        return False
    try:
        result = history.result(session, run)
        experiment = Experiment.stored(result.experiment)
        parts = {}
        for trial in result.trials:
            nodes = {role: node.name for role, node in result.nodes_of(trial).items()}
            parts[trial.index] = trial_rows(experiment, trial, nodes)
        parts[_WHOLE_RUN] = run_rows(experiment, result)
    except (ValueError, LookupError):
        # One such run must not hold up the others.
        log.exception("run %s is left out of the views", run)
        parts = {}
    for part, rows in parts.items():
        _put(session, run, part, rows)
    session.execute(update(Run).where(Run.id == run).values(digest_version=VERSION))
    return True
