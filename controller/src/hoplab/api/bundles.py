"""Routes for replays and bundles."""

import asyncio
from uuid import UUID, uuid4

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict

from hoplab.analysis.result import UNFINISHED, RunProgress
from hoplab.api.context import Parts
from hoplab.api.runs import RunId
from hoplab.bundle.verify import open_verified
from hoplab.errors import BadInput, Conflict, HoplabError
from hoplab.schedule import recast
from hoplab.spec.experiment import Experiment
from hoplab.store import bundles, history, queue

router = APIRouter(tags=["runs"])


class Replay(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    id: UUID | None = None
    """Choose one, and the request can safely be sent again."""
    virtual: bool = False


@router.post("/runs/{run}/replay", status_code=201)
async def replay(parts: Parts, run_id: RunId, options: Replay) -> RunProgress:
    """Queues the same resolved experiment and seed, on the same nodes if they are online."""
    original, run = await parts.database(history.result, run_id), options.id or uuid4()
    if original.status in UNFINISHED:
        raise Conflict(f"run {run_id} has not ended. Wait for it, or cancel it.")
    experiment = Experiment.model_validate(original.experiment)
    online = [agent.player for agent in parts.dispatcher.fleet.online]
    await parts.database(
        queue.submit,
        run,
        await parts.database(history.source, run_id),
        experiment,
        options.virtual,
        replay_of=str(run_id),
        roles=recast(experiment.nodes, original.nodes, online),
    )
    parts.dispatcher.wake()
    return await parts.database(history.progress, run)


@router.get("/runs/{run}/bundle", response_class=Response)
async def bundle(parts: Parts, run_id: RunId) -> Response:
    """The run in one ZIP file that `hoplab verify` checks."""
    content = await parts.database(bundles.export, run_id, parts.keys)
    return Response(content, media_type="application/zip")


@router.post("/bundles", status_code=201)
async def take_in(parts: Parts, request: Request) -> RunProgress:
    """Imports the bundle that is the request's body, if it verifies."""
    data = await request.body()
    try:
        contents = await asyncio.to_thread(open_verified, data, "the bundle")
    except HoplabError as error:
        raise BadInput(str(error)) from None
    run = await parts.database(bundles.take_in, contents, data)
    parts.dispatcher.wake()
    return await parts.database(history.progress, run)
