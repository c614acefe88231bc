"""Routes for replays and bundles."""

import asyncio
import io
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import IO
from uuid import UUID, uuid4

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from hoplab.engine.analysis.circumstances import as_it_ran
from hoplab.engine.schedule.facts import Priority
from hoplab.engine.schedule.matching import reassign
from hoplab.errors import BadInput, Conflict, HoplabError
from hoplab.experiment.experiment import Experiment
from hoplab.model.results.run import UNFINISHED, NodeSnapshot, RunProgress
from hoplab.model.wire.abilities import FLOWS
from hoplab.output.bundle.verify import open_verified
from hoplab.server.api.context import Body, Controller, Experimenter, Parts
from hoplab.server.api.runs import RunId, enqueue
from hoplab.server.store import bundles, history, queue

router = APIRouter(tags=["runs"])

_CHUNK = 2**20


class Replay(Body):
    id: UUID | None = None
    """Choose one, and the request can safely be sent again."""
    virtual: bool = False
    priority: Priority = "normal"
    allow_commands: bool = False
    """The one-machine lab runs the programs of an imported run only with this."""


@router.post("/runs/{run}/replay", status_code=201)
async def replay(parts: Parts, caller: Experimenter, run_id: RunId, options: Replay) -> RunProgress:
    """Queues the same resolved experiment and seed, on the same nodes if they are online."""
    if (original := await parts.database(history.result, run_id)).status in UNFINISHED:
        raise Conflict(f"run {run_id} has not ended. Wait for it, or cancel it.")
    experiment = Experiment.stored(original.experiment, to_run=True)
    if (
        parts.is_one_machine
        and original.imported
        and experiment.runs_programs
        and not options.allow_commands
    ):
        raise BadInput(
            "this run came in a bundle, and would run its author's programs on this machine. "
            "Read them with `hoplab files --inputs`, and then replay it with --allow-commands"
        )
    online = [NodeSnapshot.of(agent.hello) for agent in parts.dispatcher.fleet.online]
    today = {node.public_key: node.abilities for node in online}
    outdated = [
        role
        for role, node in original.nodes.items()
        if not options.virtual and FLOWS not in today.get(node.public_key, [FLOWS])
    ]
    entry = queue.Entry(
        options.id or uuid4(),
        await parts.database(history.source, run_id),
        as_it_ran(experiment, original, outdated),
        options.virtual,
        options.priority,
        replay_of=str(run_id),
        roles=reassign(experiment.nodes, original.nodes, online),
    )
    return await enqueue(parts, caller, entry)


async def spooled(
    parts: Controller, write: Callable[[IO[bytes]], object], kind: str, headers: Mapping[str, str]
) -> Response:
    """Made whole on disk first: it may be large, and a failure must not pass for the end."""

    def made() -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=parts.keys.folder)  # noqa: SIM115
        write(file)
        return file

    def chunks(file: IO[bytes]) -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(partial(file.read, _CHUNK), b"")

    async with parts.exporting:
        file = await asyncio.to_thread(made)
    length = {"Content-Length": str(file.seek(0, os.SEEK_END))}
    return StreamingResponse(chunks(file), 200, {**headers, **length}, kind)


@router.get("/runs/{run}/bundle", response_class=Response)
async def bundle(parts: Parts, run_id: RunId) -> Response:
    """The run in one ZIP file that `hoplab verify` checks."""
    write = partial(bundles.export, parts.database, run_id, parts.keys)
    return await spooled(parts, write, "application/zip", {})


@router.post("/bundles", status_code=201)
async def take_in(parts: Parts, caller: Experimenter, request: Request) -> RunProgress:
    """Imports the bundle that is the request's body, if it verifies."""
    async with parts.exporting:
        data = await request.body()
        try:
            contents = await asyncio.to_thread(open_verified, io.BytesIO(data), "the bundle")
        except HoplabError as error:
            raise BadInput(str(error)) from None
        run = await parts.database(bundles.take_in, caller, contents, data)
    parts.dispatcher.wake()
    return await parts.database(history.progress, run)
