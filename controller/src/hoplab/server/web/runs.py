"""A run's page, and what can be done from it."""

import asyncio
import functools
from collections.abc import Iterator
from itertools import islice
from uuid import UUID

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from hoplab.engine.analysis.summary import labels, look_up
from hoplab.errors import BadInput
from hoplab.experiment.experiment import Experiment, Point
from hoplab.kinds.measurements import columns_of
from hoplab.model.results.run import UNFINISHED, RunProgress
from hoplab.model.results.trial import TrialResult
from hoplab.model.section import fold
from hoplab.model.tables import scaled
from hoplab.output.topology import first_proof_view, proof_view
from hoplab.server.api import bundles, runs
from hoplab.server.api.context import Controller, Experimenter, Parts
from hoplab.server.api.runs import RunId
from hoplab.server.store import history
from hoplab.server.store.database import Database
from hoplab.server.web.charts import HEIGHT, MOST_ROLES, WIDTH, charts
from hoplab.server.web.pages import Form, go_to, page
from hoplab.server.web.results import report_of

router = APIRouter(prefix="/runs/{run}")

_LATEST_TRIALS = 10
_MOST_HEADLINES = 3


@functools.lru_cache(maxsize=8)
def _experiment(database: Database, run: UUID, trials_planned: int) -> Experiment:
    """The live page asks every second, and a large sweep is slow to read. It changes only
    with the number of trials."""
    return database.transact(history.experiment, run)


def _headlines(point: Point, trial: TrialResult) -> Iterator[str]:
    if trial.status == "succeeded":
        for label, result in zip(labels(point.measure), trial.measurements, strict=True):
            main = columns_of([result])[0]
            value = look_up(result.model_extra, main.figure)
            label += f", {main.title}" * main.needs_title
            statistic, _, unit = main.unit.rpartition(" ")
            yield f"{label}: {statistic} {scaled(value, main.scale)} {unit}"


async def _live(request: Request, parts: Controller, run: RunProgress) -> Response:
    experiment = await parts.database(
        lambda _: _experiment(parts.database, run.id, run.trials_planned)
    )
    trials = await parts.database(history.latest_trials, run.id, _LATEST_TRIALS)

    def point(trial: TrialResult) -> Point:
        return experiment.point_of(trial.index)

    hold = parts.dispatcher.holds.get(run.id)
    agents, live = (hold.nodes.agents_by_role, hold.nodes.feed.trial) if hold else ({}, None)
    proof = None
    if live:
        taken = await asyncio.to_thread(live.proof)
        proof = first_proof_view(TrialResult(**dict(live.head), status="running", topology=taken))
    judged = next((t for t in trials if t.topology.verified or t.topology.faults), None)
    # The ends of the measured paths get the colours first.
    roles = dict.fromkeys(
        [*(live.point.endpoints if live and len(agents) > MOST_ROLES else []), *agents]
    )
    charted = {role: part for role in roles if (part := agents[role].assignment)}
    return page(
        request,
        "live.html",
        run=parts.with_hold(run),
        proof=proof or (judged and proof_view(judged, f"trial {judged.index}")),
        trials=[(t, list(islice(_headlines(point(t), t), _MOST_HEADLINES))) for t in trials],
        retries=await parts.database(history.retries, run.id),
        roles=list(charted)[:MOST_ROLES],
        more_roles=max(0, len(charted) - MOST_ROLES),
        charts=list(charts(charted)) if charted else [],
        size=(WIDTH, HEIGHT),
    )


@router.get("")
async def show(request: Request, parts: Parts, run_id: RunId) -> Response:
    if (run := await parts.database(history.progress, run_id)).status in UNFINISHED:
        return await _live(request, parts, run)
    # In the plots' addresses, so that a browser shows none from before the run was resumed.
    revision = await parts.database(history.revision, run_id)
    report = await report_of(parts, run_id)
    return page(
        request,
        "run.html",
        run=report.run,
        report=report,
        address_of=f"/runs/{run_id}/plots/{{}}.svg?revision={revision}".format,
    )


@router.post("/cancel")
async def cancel(parts: Parts, caller: Experimenter, run_id: RunId, given: Form) -> Response:
    await runs.cancel(parts, caller, run_id)
    return go_to("/queue" if given.get("from") == "queue" else f"/runs/{run_id}")


@router.post("/resume")
async def resume(parts: Parts, caller: Experimenter, run_id: RunId, given: Form) -> Response:
    try:
        asked = runs.Resume.model_validate({"repeat": given.get("repeat") or None})
    except ValidationError as error:
        raise BadInput(f"repetitions: {error.errors()[0]['msg']}") from None
    await runs.resume(parts, caller, run_id, asked)
    return go_to(f"/runs/{run_id}")


@router.post("/annotate")
async def annotate(parts: Parts, caller: Experimenter, run_id: RunId, given: Form) -> Response:
    tags, before = given.get("tags", "").replace(",", " ").split(), given.get("before", "").split()
    keys = {"add_tags": tags, "remove_tags": [*{*before} - {*map(fold, tags)}]}
    try:
        asked = runs.Annotation.model_validate(keys | {"note": given.get("note", "")})
    except ValidationError as error:
        raise BadInput(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    await runs.annotate(parts, caller, run_id, asked)
    return go_to(f"/runs/{run_id}")


@router.post("/replay")
async def replay(parts: Parts, caller: Experimenter, run_id: RunId) -> Response:
    again = await bundles.replay(
        parts, caller, run_id, bundles.Replay(virtual=parts.is_one_machine)
    )
    return go_to(f"/runs/{again.id}")
