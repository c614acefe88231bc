"""Passes a session's bytes between a user's requests and a node's control link."""

import asyncio
import contextlib
import itertools
import time
from collections import deque
from collections.abc import Callable
from uuid import UUID

from hoplab.errors import Conflict, NotFound
from hoplab.model.wire.session import WINDOW, Close, Input, Job, Open, Output, TerminalSize
from hoplab.server.agents.fleet import LONGEST_PROBLEM, Agent

_IDLE_SECONDS = 120
"""A session whose output nobody has asked for in this time has lost its user."""
_MOST_UNREAD = 4 * WINDOW


class Session:
    def __init__(self, agent: Agent, run: str, number: int, job: Job) -> None:
        self.agent, self._run, self._number = agent, run, number
        self._connection = agent.outbox
        self._unread: deque[tuple[bytes, bytes]] = deque()
        self._pieces_read = self._bytes_read = self._bytes_come = 0
        self._given = self._taken = 0
        self._changed = asyncio.Event()
        self.asked_at = time.monotonic()
        self.status: int | None = None
        self.error: str | None = None
        agent.send(Open(run=run, session=number, job=job))

    def take(self, output: Output) -> None:
        if self.status is not None:
            return
        self._taken = output.taken
        if size := len(output.stdout) + len(output.stderr):
            self._bytes_come += size
            self._unread.append((output.stdout, output.stderr))
        self.status, self.error = output.status, output.error and output.error[:LONGEST_PROBLEM]
        if self._bytes_come - self._bytes_read > _MOST_UNREAD:
            self.close("the node sent more than was read")
        self._changed.set()

    def close(self, why: str) -> None:
        if self.status is None:
            self.status, self.error = 1, why
            self.agent.send(Close(run=self._run, session=self._number))
            self._changed.set()

    def check_link(self) -> None:
        """Bytes may have been lost with a connection, so no session outlives its own."""
        if not self._connection or self.agent.outbox is not self._connection:
            self.close("the node's control link broke")

    async def read(self, after: int, seconds: float) -> list[tuple[bytes, bytes]]:
        """Pieces of stdout and stderr. The first `after` are forgotten, so asking again is safe."""
        if not 0 <= after - self._pieces_read <= len(self._unread):
            raise Conflict("that part of the session's output is not here")
        done = [self._unread.popleft() for _ in range(after - self._pieces_read)]
        self._pieces_read, self.asked_at = after, time.monotonic()
        if done:
            self._bytes_read += sum(len(stdout) + len(stderr) for stdout, stderr in done)
            self._send()
        await self.wait(seconds, lambda: bool(self._unread))
        return list(self._unread)

    async def write(
        self, offset: int, data: bytes, ends: bool, terminal: TerminalSize | None, seconds: float
    ) -> bool:
        """False if the program has had no room for it yet. What was given before is skipped."""
        if offset > self._given:
            raise Conflict("an earlier part of the session's input is missing")
        self.asked_at = time.monotonic()
        if not await self.wait(seconds, lambda: not data or self._given - self._taken < WINDOW):
            return False
        data = data[self._given - offset :]
        self._given += len(data)
        self._send(data, ends, terminal)
        return True

    async def wait(self, seconds: float, done: Callable[[], bool] = bool) -> bool:
        """Until that holds or the session has ended. False if neither came in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.status is None and not done():
                    self._changed.clear()
                    await self._changed.wait()
                return True
        return False

    def _send(
        self, data: bytes = b"", ends: bool = False, terminal: TerminalSize | None = None
    ) -> None:
        place = {"run": self._run, "session": self._number, "read": self._bytes_read}
        if self.status is None:
            given = {"data": data, "ends": ends, "terminal": terminal}
            self.agent.send(Input.model_validate(place | given))


class Sessions:
    """Of one attempt of a run."""

    def __init__(self, run: str) -> None:
        self._run, self._numbers = run, itertools.count()
        self._by_number: dict[int, Session] = {}
        self._numbers_by_id: dict[UUID, int] = {}

    def __contains__(self, session: UUID) -> bool:
        return self._numbers_by_id.get(session) in self._by_number

    def __getitem__(self, session: UUID) -> Session:
        if session not in self:
            raise NotFound("the session has ended")
        return self._by_number[self._numbers_by_id[session]]

    def open(self, agent: Agent, job: Job, session: UUID | None = None) -> Session:
        number = next(self._numbers)
        if session:
            self._numbers_by_id[session] = number
        self._by_number[number] = Session(agent, self._run, number, job)
        return self._by_number[number]

    def take(self, agent: Agent, output: Output) -> None:
        if (session := self._by_number.get(output.session)) and session.agent is agent:
            session.take(output)

    def review(self) -> None:
        for number, session in list(self._by_number.items()):
            session.check_link()
            if time.monotonic() - session.asked_at > _IDLE_SECONDS:
                self._by_number.pop(number).close("nobody read its output")

    def close(self, why: str) -> None:
        for session in self._by_number.values():
            session.close(why)
