"""Routes for working by hand on a run that was submitted with `hold`."""

import asyncio
import contextlib
import shlex
from typing import Annotated, Self
from uuid import UUID

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field, ValidationError, model_validator

from hoplab.errors import BadInput, Conflict, Forbidden
from hoplab.kinds.measurements.probing.events import Event
from hoplab.model import limits
from hoplab.model.problems import quoted, suggest
from hoplab.model.results.run import UNFINISHED, Held
from hoplab.model.section import fold
from hoplab.model.wire.base import Bytes
from hoplab.model.wire.programs import ProgramCall
from hoplab.model.wire.session import WINDOW, CaptureJob, Job, ProgramJob, TerminalSize
from hoplab.server.api.context import Body, Experimenter, Parts
from hoplab.server.api.runs import RunId
from hoplab.server.runner.hold import Hold
from hoplab.server.store import audit, history

router = APIRouter(prefix="/runs/{run}", tags=["held runs"])

_WAIT_SECONDS = 10
_SHELL = "command -v bash >/dev/null && exec bash --norc; exec sh"


class NewSession(Body):
    """Without `run` or `snap`, it is a shell."""

    id: UUID
    """Choose one. The request can then safely be sent again."""
    role: str
    run: Annotated[list[str], Field(min_length=1)] | None = None
    """A program and its arguments."""
    snap: Annotated[int, Field(ge=64, lt=2**16)] | None = None
    """Capture this many bytes of each frame, as pcap."""
    terminal: TerminalSize | None = None
    """Rows and columns, if the program is to have a terminal."""
    term: Annotated[str, Field(pattern=r"^[\w.+-]{1,60}$")] = "dumb"
    """Its TERM."""

    @model_validator(mode="after")
    def _can_be_started(self) -> Self:
        if self.snap and (self.run or self.terminal):
            raise ValueError("a capture has no program and no terminal")
        if "\0" in (text := "".join(self.run or [])):
            raise ValueError("a program cannot be given a NUL")
        if len(text.encode()) + len(self.run or []) > limits.PROGRAM_BYTES:
            raise ValueError(f"the arguments are over {limits.PROGRAM_BYTES >> 10} KiB")
        return self

    def job(self, role: str) -> Job:
        if self.snap:
            return CaptureJob(snap=self.snap)
        program = ProgramCall(
            name=shlex.join(self.run) if self.run else "a shell",
            arguments=self.run or ["sh", "-c", _SHELL],
            environment={"TERM": self.term, "PS1": f"{role}$ "},
        )
        return ProgramJob(program=program, terminal=self.terminal)


class SessionInput(Body):
    offset: Annotated[int, Field(ge=0)]
    """The bytes given before. The request can safely be sent again."""
    data: Bytes = b""
    ends: bool = False
    terminal: TerminalSize | None = None


class SessionOutput(BaseModel):
    pieces: list[tuple[Bytes, Bytes]]
    """Each has stdout and stderr, as base64."""
    status: int | None
    """Set once it has ended. No more pieces follow these."""
    error: str | None


class LinkChange(Body):
    """Give `cut`, `restore` or `loss`, as in a time line's event."""

    cut: list[str] | None = None
    restore: list[str] | None = None
    loss: float | str | None = None
    between: list[str] | None = None
    source: str | None = Field(None, alias="from")
    to: str | None = None


class Continuation(Body):
    trial: int
    """The one that is held. The request can safely be sent again."""


async def _own(parts: Parts, caller: Experimenter, run_id: RunId) -> Hold | None:
    """None while the run waits for its nodes."""
    run = await parts.database(history.progress, run_id)
    if run.owner != caller.user:
        await parts.database(audit.note, caller.user, "refused", run_id, "work by hand")
        raise Forbidden(f"run {run_id} is {run.owner}'s. Only they may work on its nodes.")
    if run.status not in UNFINISHED:
        raise Conflict(f"run {run_id} has ended, and its network was taken down")
    if not run.hold:
        raise Conflict(f"run {run_id} holds no network. Use `hoplab up` or --hold-on-failure.")
    return parts.dispatcher.holds.get(run_id)


async def _standing(hold: Annotated[Hold | None, Depends(_own)]) -> Hold:
    if not hold:
        raise Conflict("the network is not up now: the run waits for its nodes")
    return hold


Standing = Annotated[Hold, Depends(_standing)]


def _roles_of(hold: Hold) -> dict[str, str]:
    return {fold(role): role for role in hold.nodes.agents_by_role}


@router.post("/sessions", dependencies=[Depends(_own)])
async def open_session(
    parts: Parts, caller: Experimenter, run_id: RunId, given: NewSession
) -> bool:
    """Starts a program, a shell or a capture on a role's node. It waits up to ten seconds for the
    network to be set up, and gives false if that has not happened yet."""
    holds = parts.dispatcher.holds
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_WAIT_SECONDS):
            while not ((hold := holds.get(run_id)) and hold.is_set_up):
                await parts.dispatcher.next_change.wait()
    if not (hold and hold.is_set_up):
        return False
    if not (role := _roles_of(hold).get(fold(given.role))):
        known = suggest(given.role, hold.nodes.agents_by_role, "Roles here")
        raise BadInput(f"no role {quoted(given.role)}. {known}")
    agent, job, sessions = hold.nodes.agents_by_role[role], given.job(role), hold.nodes.sessions
    if given.id not in sessions:
        what = job.program.name if isinstance(job, ProgramJob) else "a capture"
        detail = f"{role} on {agent.hello.name}: {what}"
        await parts.database(audit.note, caller.user, "run.session", run_id, detail)
    if given.id not in sessions:
        sessions.open(agent, job, given.id)
    return True


@router.get("/sessions/{session}")
async def read_session(
    hold: Standing,
    session: UUID,
    after: Annotated[int, Query(ge=0, description="The number of pieces read so far.")] = 0,
) -> SessionOutput:
    """Waits up to ten seconds for output. A session that nobody reads for two minutes is closed."""
    found = hold.nodes.sessions[session]
    pieces = await found.read(after, _WAIT_SECONDS)
    return SessionOutput(pieces=pieces, status=found.status, error=found.error)


@router.post("/sessions/{session}/input")
async def write_session(hold: Standing, session: UUID, given: SessionInput) -> bool:
    """Gives false if the program has had no room for it within ten seconds."""
    if len(given.data) > WINDOW:
        raise BadInput(f"give at most {WINDOW >> 10} KiB at a time")
    found = hold.nodes.sessions[session]
    return await found.write(given.offset, given.data, given.ends, given.terminal, _WAIT_SECONDS)


@router.delete("/sessions/{session}", status_code=204)
async def close_session(hold: Standing, session: UUID) -> None:
    """Ends its program, and all that this has started."""
    hold.nodes.sessions[session].close("it was closed")


@router.post("/link-changes")
async def change_links(
    parts: Parts, caller: Experimenter, run_id: RunId, hold: Standing, given: LinkChange
) -> Held:
    """Cuts or restores a link of the held trial, or makes links lossy."""
    keys = given.model_dump(by_alias=True, exclude_none=True) | {"at": "1s"}
    try:
        change = Event.model_validate(keys, context={"roles": _roles_of(hold)})
    except ValidationError as invalid:
        raise BadInput(invalid.errors()[0]["msg"].removeprefix("Value error, ")) from None
    held = await hold.change_links(change)
    await parts.database(audit.note, caller.user, "run.link", run_id, change.words)
    return held


@router.post("/continue", status_code=204)
async def go_on(
    parts: Parts, caller: Experimenter, run_id: RunId, hold: Standing, given: Continuation
) -> None:
    """Lets the held trial go on. A standing network then measures, and is set up again."""
    await parts.database(audit.note, caller.user, "run.continue", run_id, f"trial {given.trial}")
    await hold.go_on(given.trial)
