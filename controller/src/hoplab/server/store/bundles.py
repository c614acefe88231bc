"""Runs out to bundles, and in from them."""

from collections.abc import Collection
from functools import partial
from typing import IO
from uuid import UUID

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Text, func, select
from sqlalchemy.orm import Session

from hoplab.engine.schedule.needs import needs_of
from hoplab.errors import BadInput, Conflict
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.plan import Plan
from hoplab.kinds.measurements.probing.call import Call
from hoplab.model.results.run import UNFINISHED, RunResult, RunSummary
from hoplab.model.results.trial import Outcome, TrialHead, TrialResult
from hoplab.model.tags import Note, Tags
from hoplab.model.wire.abilities import COMMANDS, OVERLAP, TIMELINE
from hoplab.model.wire.payloads import batch_in
from hoplab.output.bundle.archive import pack
from hoplab.output.bundle.contents import PLANS, Contents, batches_part
from hoplab.server.auth.access import Caller
from hoplab.server.auth.keys import Keys
from hoplab.server.store import audit, batches, history
from hoplab.server.store.database import Database
from hoplab.server.store.tables import Run, Trial

_ANNOTATIONS = TypeAdapter(tuple[Tags, Note])


def export(database: Database, run_id: UUID, keys: Keys, out: IO[bytes]) -> None:
    """An imported run leaves as it came, with the signature of its own lab."""
    stored = select(Run.bundle, Run.authority_key, Run.sitting).filter_by(id=run_id)
    run = database.transact(lambda session: session.execute(stored).one())
    if run.bundle:
        out.write(run.bundle)
        return
    contents = contents_of(database, run_id)

    def version(names: Collection[str]) -> int:
        """The oldest that can hold it, so that earlier releases read what they can."""
        # An earlier release would show the run without them, or fail to verify it.
        if contents.result.retries or contents.result.swaps or contents.result.resumptions:
            return 5
        if any(trial.analysis > 1 for trial in contents.result.trials):
            return 4
        if _is_own_scenario(Experiment.model_validate(contents.result.experiment)):
            return 3
        in_pieces = any(batches_part(t.index, 2) in names for t in contents.result.trials)
        return 2 if in_pieces or run.sitting else 1

    pack(out, contents.parts(), run.authority_key, keys.authority_key, keys.sign, version)


def _is_own_scenario(experiment: Experiment) -> bool:
    needed = set().union(*needs_of(experiment).values())
    has_new_key = any(
        point.capture
        or point.topology.file
        or point.topology.random
        or any(isinstance(step, Call) for step in point.measure)
        for point in experiment.points
    )
    return bool(has_new_key or experiment.files or needed & {COMMANDS, OVERLAP, TIMELINE})


def contents_of(database: Database, run: UUID) -> Contents:
    if database.transact(history.progress, run).status in UNFINISHED:
        raise Conflict(f"run {run} has not ended. Wait for it, or cancel it.")

    def plans(trial: int) -> dict[str, Plan]:
        stored = select(Trial.plans.cast(Text)).filter_by(run_id=run, index=trial)
        return PLANS.validate_json(database.transact(lambda s: s.execute(stored).scalar_one()))

    result = database.transact(history.result, run)
    return Contents(
        result,
        database.transact(history.source, run),
        plans,
        partial(batches.signed_of, database, run, list(result.nodes)),
    )


def _as_bundled(run: RunResult) -> list[TrialResult]:
    """Bundles before format 5 need not name a trial's attempt."""
    return [trial.model_copy(update={"attempt": 0}) for trial in run.trials]


def take_in(session: Session, by: Caller, contents: Contents, bundle: bytes) -> UUID:
    """Importing a run that is already here changes nothing."""
    result = contents.result
    session.execute(select(func.pg_advisory_xact_lock(int.from_bytes(b"import"))))
    if result.status in UNFINISHED:
        raise Conflict("the bundle's run has not ended")
    if session.get(Run, result.id):
        if len((known := history.result(session, result.id)).resumptions) != len(
            result.resumptions
        ):
            raise Conflict(
                f"run {result.id} is already here, but one of the two was resumed since. "
                "To import this one, delete that one first."
            )
        if _as_bundled(known) != _as_bundled(result):
            raise Conflict(f"another run with the id {result.id} is already here")
        return result.id
    try:
        _ANNOTATIONS.validate_python((result.tags, result.note))
    except ValidationError as invalid:
        raise BadInput(f"the bundle's tags or note: {invalid.errors()[0]['msg']}") from None
    run = Run(
        **{name: getattr(result, name) for name in RunSummary.model_fields} | {"owner": by.user},
        source=contents.source,
        experiment=result.experiment,
        roles=result.experiment["nodes"],
        seed=result.seed,
        virtual=all(node.virtual for node in result.nodes.values()),
        warnings=result.warnings,
        controller_version=result.controller_version,
        replay_of=result.replay_of,
        bundle=bundle,
        imported=result.model_dump(mode="json"),
    )
    session.add(run)
    session.flush()
    for trial in result.trials:
        row = Trial(
            **{name: getattr(trial, name) for name in TrialHead.model_fields},
            run_id=run.id,
            plans=PLANS.dump_python(contents.plans(trial.index), mode="json"),
            outcome=trial.model_dump(mode="json", include=set(Outcome.model_fields)),
        )
        session.add(row)
        session.flush()
        for _, signed in contents.batches(trial.index):
            batch = batch_in(signed.payload)
            batches.insert_one(session, run.id, signed, batch)
    audit.note(session, by.user, "run.import", run.id, run.name)
    return run.id
