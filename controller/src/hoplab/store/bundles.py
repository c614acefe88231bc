"""Runs out to bundles, and in from them."""

from collections import defaultdict
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from hoplab.analysis.result import UNFINISHED, Outcome, RunSummary, TrialHead
from hoplab.bundle.archive import pack
from hoplab.bundle.contents import PLANS, Contents
from hoplab.errors import Conflict
from hoplab.fleet.keys import Keys
from hoplab.store import history, trials
from hoplab.store.tables import Batch, Run, Trial
from hoplab.wire import results
from hoplab.wire.base import Signed


def export(session: Session, run_id: UUID, keys: Keys) -> bytes:
    """An imported run leaves as it came, with the signature of its own lab."""
    run = session.get_one(Run, run_id)
    if run.bundle:
        return run.bundle
    return pack(
        contents_of(session, run_id).parts(), run.authority_key, keys.authority_key, keys.sign
    )


def contents_of(session: Session, run_id: UUID) -> Contents:
    run = session.get_one(Run, run_id)
    if run.status in UNFINISHED:
        raise Conflict(f"run {run_id} has not ended. Wait for it, or cancel it.")
    batches: dict[int, dict[str, list[Signed]]] = defaultdict(lambda: defaultdict(list))
    for row in session.scalars(select(Batch).filter_by(run_id=run_id).order_by(Batch.number)):
        signed = Signed(payload=row.payload.decode(), signature=row.signature)
        batches[row.trial][row.role].append(signed)
    stored = select(Trial.index, Trial.plans).filter_by(run_id=run_id).order_by(Trial.index)
    plans = {index: PLANS.validate_python(each) for index, each in session.execute(stored)}
    return Contents(history.result(session, run_id), run.source, plans, batches)


def take_in(session: Session, contents: Contents, bundle: bytes) -> UUID:
    """Importing a run that is already here changes nothing."""
    result = contents.result
    if result.status in UNFINISHED:
        raise Conflict("the bundle's run has not ended")
    if session.get(Run, result.id):
        if history.result(session, result.id).trials != result.trials:
            raise Conflict(f"another run with the id {result.id} is already here")
        return result.id
    run = Run(
        **{name: getattr(result, name) for name in RunSummary.model_fields},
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
            plans=PLANS.dump_python(contents.plans[trial.index], mode="json"),
            outcome=trial.model_dump(mode="json", include=set(Outcome.model_fields)),
        )
        session.add(row)
        session.flush()
        for role in result.nodes:
            for signed in contents.batches[trial.index].get(role, []):
                batch = results.Batch.model_validate_json(signed.payload)
                trials.insert_batch(session, run.id, signed, batch)
    return run.id
