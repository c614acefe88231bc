"""Writing an experiment, and starting it."""

import asyncio
from dataclasses import asdict
from typing import Annotated, Any
from uuid import UUID, uuid4

from fastapi import APIRouter, Depends, Request, Response

from hoplab.errors import BadInput, NotFound
from hoplab.experiment.decode import decode
from hoplab.model.problems import InvalidExperiment, quoted, suggest
from hoplab.server.api import runs
from hoplab.server.api.context import Experimenter, Parts
from hoplab.server.store import history
from hoplab.server.web.draft import Draft
from hoplab.server.web.maps import as_json, preview
from hoplab.server.web.pages import Form, go_to, page
from hoplab.studies import replay

router = APIRouter(prefix="/new")

_FIRST = "scp-chain"


def _editor(
    request: Request, status: int, source: str, start: str, files: str = "", refusal: str = ""
) -> Response:
    # With its id in the form, a second click cannot start a second run.
    values = {"source": source, "start": start, "id": uuid4(), "submitted": status != 200}
    # Drafts are kept by the address that they started from.
    query = request.url.query and f"?{request.url.query}"
    return page(
        request,
        "editor.html",
        status,
        shipped=replay.shipped(),
        files=files,
        refusal=refusal,
        query=query,
        **values,
    )


@router.get("")
async def editor(request: Request, parts: Parts, start: str = "", run: str = "") -> Response:
    if run:
        source = await parts.database(history.source, await parts.database(history.find, run))
    elif not (source := replay.shipped().get(start or _FIRST, "")):
        raise NotFound(
            f"no experiment {quoted(start)}. {suggest(start, replay.shipped(), 'Shipped')}"
        )
    return _editor(request, 200, source, "" if run else start or _FIRST)


async def _draft(parts: Parts, given: Form, run: str = "") -> Draft:
    if not run:
        return Draft.of(given, {})
    original = await parts.database(history.experiment, await parts.database(history.find, run))
    return Draft.of(given, original.files)


@router.post("/check")
async def check(draft: Annotated[Draft, Depends(_draft)]) -> Response:
    try:
        experiment = await draft.load()
    except InvalidExperiment as invalid:
        return as_json({"problems": invalid.problems})
    try:
        scene = await asyncio.to_thread(preview, experiment)
    except ValueError:
        # The walk has too many changes. The run says so.
        scene = None
    return as_json({"problems": [], "trials": experiment.trial_count, "scene": scene})


@router.post("/read")
async def read(request: Request) -> dict[str, Any]:
    """A file's text, in whatever encoding it was saved."""
    try:
        return {"source": decode(await request.body())}
    except InvalidExperiment as invalid:
        return {"problems": [asdict(problem) for problem in invalid.problems]}


@router.post("")
async def start(
    request: Request,
    parts: Parts,
    caller: Experimenter,
    given: Form,
    draft: Annotated[Draft, Depends(_draft)],
) -> Response:
    source, files = draft.source, given.get("files", "")
    try:
        run = UUID(given.get("id", ""))
    except ValueError:
        raise BadInput("the form has no id for the run. Load the editor again.") from None
    # A study that was left as it is gets set beside its paper.
    name = next((name for name in replay.names() if replay.shipped()[name] == source), None)
    try:
        await draft.load()
        asked = runs.Submission(
            source=source, attachments=draft.used, id=run, virtual=parts.is_one_machine, study=name
        )
        await runs.submit(parts, caller, asked)
    except InvalidExperiment:
        return _editor(request, 422, source, "", files)
    except BadInput as error:
        return _editor(request, 422, source, "", files, str(error))
    return go_to(f"/runs/{run}")
