"""Routes for runs and their data."""

import asyncio
import contextlib
from dataclasses import replace
from typing import Annotated
from uuid import UUID, uuid4

from fastapi import APIRouter, Depends, Path, Query
from fastapi.responses import PlainTextResponse
from pydantic import Field

from hoplab.engine.analysis.artifacts import LiveLog, LogEntry, log_of
from hoplab.engine.schedule.facts import Priority
from hoplab.model import limits
from hoplab.model.results.run import (
    UNFINISHED,
    HoldMode,
    ListedRun,
    RunProgress,
    RunResult,
    RunSummary,
    SignedBatch,
    StoredSample,
)
from hoplab.model.results.trial import Status
from hoplab.model.section import one_of
from hoplab.model.tags import Note, Tag, Tags
from hoplab.server.api.context import Body, Controller, Experimenter, Moment, Parts
from hoplab.server.api.experiments import ExperimentText
from hoplab.server.auth.access import Caller
from hoplab.server.store import history, queue, resumption, retention, space
from hoplab.server.store import samples as stored_samples
from hoplab.server.store import search as finding
from hoplab.server.store.batches import signed_of
from hoplab.studies.replay import names as study_names

router = APIRouter(prefix="/runs", tags=["runs"])

_LONGEST_WAIT_SECONDS = 10
_CATCHING_UP_SECONDS = 0.3


class Submission(ExperimentText):
    id: UUID | None = None
    """Choose one, and the request can safely be sent again."""
    virtual: bool = False
    """Run on virtual nodes, whatever nodes the experiment asks for."""
    study: Annotated[str, one_of(*study_names(), what="study")] | None = None
    """Compare the result with this study's paper."""
    priority: Priority = "normal"
    """Only an admin may give `high`."""
    hold: HoldMode | None = None
    """`up` sets up the first point and holds it. `on_failure` holds each trial that fails."""
    tags: Tags = []
    note: Note = ""


class Annotation(Body):
    add_tags: Tags = []
    remove_tags: Tags = []
    note: Note | None = None
    """Takes the place of the note that the run has."""


class Resume(Body):
    repeat: Annotated[int, Field(ge=1, le=limits.TRIALS)] | None = None
    """Extend the run to this many repetitions."""


async def _find(
    parts: Parts, run: Annotated[str, Path(description='An id, the start of one, or "latest".')]
) -> UUID:
    return await parts.database(history.find, run)


RunId = Annotated[UUID, Depends(_find)]
After = Annotated[int, Query(ge=0, lt=2**63, description="The last id of the page before.")]
Cursor = Annotated[int, Query(ge=0, description="The `cursor` of the answer before.")]
Word = Annotated[str, Field(max_length=200)]
Search = Annotated[
    str, Query(max_length=200, description="Words of the name or the note, tags, or an id's start.")
]


async def enqueue(parts: Controller, caller: Caller, entry: queue.Entry) -> RunProgress:
    parts.require_space()
    online = parts.dispatcher.fleet.inventories
    await parts.database(queue.submit, caller, entry, online, parts.is_one_machine)
    parts.dispatcher.wake()
    return await parts.database(history.progress, entry.run)


@router.post("", status_code=201)
async def submit(parts: Parts, caller: Experimenter, given: Submission) -> RunProgress:
    """Queues an experiment. One that the enrolled nodes can never serve is refused."""
    run, experiment = given.id or uuid4(), await given.load()
    entry = queue.Entry(run, given.source, experiment, given.virtual, given.priority, given.study)
    entry = replace(entry, hold=given.hold, tags=given.tags, note=given.note)
    return await enqueue(parts, caller, entry)


@router.get("")
async def list_runs(
    parts: Parts,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    search: Search = "",
    status: Status | None = None,
    name: Word = "",
    tag: Annotated[list[Tag] | None, Query(max_length=limits.TAGS)] = None,
    user: Word = "",
    since: Moment | None = None,
    before: Moment | None = None,
    where: Annotated[list[Word] | None, Query(max_length=20, description="As in size=64.")] = None,
) -> list[ListedRun]:
    """Newest first, each with what sets it apart from the others of its name."""
    statuses = [status] if status else []
    wanted = finding.Filter(search, statuses, name, tag or [], user, since, before, where or [])
    return await parts.database(finding.runs, wanted, limit, offset)


@router.get("/old")
async def old_runs(parts: Parts, caller: Experimenter, before: Moment) -> list[UUID]:
    """Those of the caller, or for an admin of all, that ended before then. This omits those that
    a newer replay is compared with."""
    return await parts.database(retention.older_than, caller, before)


@router.get("/held")
async def held_runs(parts: Parts, caller: Experimenter) -> list[RunProgress]:
    """The caller's unfinished runs that were submitted with `hold`."""
    return list(map(parts.with_hold, await parts.database(history.holding, caller.user)))


@router.get("/{run}")
async def result(parts: Parts, run_id: RunId) -> RunResult:
    """The run with all that it has measured so far."""
    return await parts.database(history.result, run_id)


@router.patch("/{run}")
async def annotate(
    parts: Parts, caller: Experimenter, run_id: RunId, given: Annotation
) -> RunSummary:
    """Changes its tags and its note."""
    changes = given.add_tags, given.remove_tags, given.note
    await parts.database(finding.annotate, caller, run_id, *changes)
    return await parts.database(history.progress, run_id)


@router.get("/{run}/progress")
async def progress(parts: Parts, run_id: RunId, cursor: str | None = None) -> RunProgress:
    """Given the `cursor` of an earlier answer, waits up to ten seconds for something new."""
    deadline = asyncio.get_running_loop().time() + _LONGEST_WAIT_SECONDS
    while True:
        change = parts.dispatcher.next_change
        now = parts.with_hold(await parts.database(history.progress, run_id))
        if now.cursor != cursor or now.status not in UNFINISHED:
            return now
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await change.wait()
                continue
        return now


@router.post("/{run}/cancel")
async def cancel(parts: Parts, caller: Experimenter, run_id: RunId) -> RunProgress:
    """Stops the run and frees its nodes. Finished trials are kept."""
    why = await parts.database(queue.cancel, caller, run_id)
    await parts.dispatcher.interrupt(run_id, "cancelled", why)
    return await parts.database(history.progress, run_id)


@router.post("/{run}/resume")
async def resume(
    parts: Parts, caller: Experimenter, run_id: RunId, given: Resume | None = None
) -> RunProgress:
    """Queues an ended run again, for its missing, failed and invalid trials. Those that succeeded
    stay as they are. The request can safely be sent again while the run is under way."""
    parts.require_space()
    repeat, online = given.repeat if given else None, parts.dispatcher.fleet.inventories
    lab = online, parts.keys.authority_key, parts.is_one_machine
    await parts.database(resumption.resume, caller, run_id, repeat, *lab)
    parts.dispatcher.wake()
    return await parts.database(history.progress, run_id)


@router.delete("/{run}", status_code=204)
async def delete(parts: Parts, caller: Experimenter, run_id: RunId) -> None:
    """Removes an ended run with all its samples, for good."""
    disk = parts.dispatcher.disk
    if disk.is_tight if disk else await parts.lack_of_space():
        if disk and disk.problem():
            disk.use_reserve()
        await asyncio.to_thread(space.delete_in_steps, parts.database, caller, run_id)
    else:
        await parts.database(retention.delete_run, caller, run_id)


@router.get("/{run}/links")
async def links(parts: Parts, run_id: RunId) -> dict[str, str]:
    """Where to watch the run: `console`, as a path on this controller, and perhaps `grafana`."""
    found = {"console": f"/runs/{run_id}", "grafana": parts.dashboard("live", run_id)}
    return {name: link for name, link in found.items() if link}


@router.get("/{run}/source", response_class=PlainTextResponse)
async def source(parts: Parts, run_id: RunId) -> str:
    """The experiment file as it was submitted."""
    return await parts.database(history.source, run_id)


@router.get("/{run}/samples")
async def samples(
    parts: Parts,
    run_id: RunId,
    after: After = 0,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 10_000,
) -> list[StoredSample]:
    """Raw samples, a page at a time. An empty page is the end."""
    return await parts.database(stored_samples.page, run_id, after, limit)


@router.get("/{run}/logs")
async def logs(
    parts: Parts,
    run_id: RunId,
    position: Annotated[int, Query(ge=0, le=limits.TRIALS, description="In the order of running.")],
) -> list[LogEntry]:
    """What the agents and programs of all nodes said in one trial. They send it at its end."""
    trial, roles = await parts.database(history.trial_at, run_id, position)
    if not trial:
        return []
    return await asyncio.to_thread(
        log_of, trial, signed_of(parts.database, run_id, roles, trial.index)
    )


@router.get("/{run}/logs/live")
async def live_logs(parts: Parts, run_id: RunId, after: Cursor = 0) -> LiveLog:
    """Lines as they happen, from the present trial on. It waits up to a second for one."""
    if not (hold := parts.dispatcher.holds.get(run_id)):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(parts.dispatcher.next_change.wait(), 1)
        return LiveLog(lines=[], cursor=after)
    if not (feed := hold.nodes.feed).watch():
        await asyncio.sleep(_CATCHING_UP_SECONDS)
    if not feed.lines_after(after)[0]:
        await feed.wait(1)
    lines, cursor = feed.lines_after(after)
    return LiveLog(lines=lines, cursor=cursor)


@router.get("/{run}/batches")
async def batches(
    parts: Parts,
    run_id: RunId,
    after: After = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 100,
    set_aside: Annotated[bool, Query(description="Those that count for nothing.")] = False,
) -> list[SignedBatch]:
    """What the nodes signed, a page at a time. An empty page is the end."""
    return await parts.database(history.batches, run_id, after, limit, set_aside)
