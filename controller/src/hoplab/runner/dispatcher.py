"""Starts queued runs when their nodes are free, and knows the ones in progress."""

import asyncio
import contextlib
import logging
from datetime import timedelta
from uuid import UUID

from sqlalchemy.exc import DBAPIError

from hoplab.analysis.result import Status
from hoplab.fleet.agents import Fleet
from hoplab.fleet.keys import Keys
from hoplab.runner.air import OpenAir
from hoplab.runner.crew import Crew
from hoplab.runner.run import Runner
from hoplab.schedule import Candidate
from hoplab.store import digests, queue
from hoplab.store.database import Database

# Changes made through this controller wake the dispatcher at once. This catches the others.
_POLL_SECONDS = 5

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, database: Database, keys: Keys, lease_seconds: int) -> None:
        self._database, self._keys, self._lease_seconds = database, keys, lease_seconds
        self._wake = asyncio.Event()
        self._closing = False
        self._running: dict[UUID, tuple[Crew, asyncio.Task[None]]] = {}
        self.fleet = Fleet(on_arrival=self.wake)
        self.open_air: OpenAir | None = None
        """Only the one-machine lab has an emulated air."""
        self.next_change = asyncio.Event()
        """Set once, and then replaced, when the progress of some run may have changed."""

    def wake(self) -> None:
        self._wake.set()

    async def serve(self) -> None:
        """Ends after `close`, once the runs in progress have freed their nodes."""
        digesting = asyncio.create_task(self._digest())
        while not self._closing:
            self._wake.clear()
            try:
                await self._start_runs()
            except DBAPIError as error:
                log.warning("cannot read the queue: %s", error.orig)
            self._announce()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _POLL_SECONDS)
        why = "the controller was stopped during the run"
        await asyncio.gather(*(self.interrupt(run, "failed", why) for run in self._running))
        digesting.cancel()

    async def _digest(self) -> None:
        """Brings ended runs into the views, also those from before an upgrade or an import."""
        while True:
            change = self.next_change
            with contextlib.suppress(DBAPIError):
                while await self._database(digests.catch_up):
                    # A backlog must not take the cores from virtual nodes.
                    await asyncio.sleep(1 if self._running else 0)
            await change.wait()

    def close(self) -> None:
        self._closing = True
        self.wake()

    async def interrupt(self, run: UUID, status: Status, error: str | None) -> None:
        """Returns when the run has ended, or at once if it is not in progress here."""
        if run in self._running:
            crew, task = self._running[run]
            crew.interrupt(status, error)
            await asyncio.wait([task])
        self.wake()

    async def _start_runs(self) -> None:
        await self._database(queue.fail_orphans, timedelta(seconds=self._lease_seconds))
        online = self.fleet.online
        candidates = [
            Candidate(a.node, a.hello.name, a.hello.labels, a.hello.virtual, a.inventory)
            for a in online
        ]
        players = {agent.node: agent.player for agent in online}
        for run, nodes in (
            await self._database(queue.start_what_fits, candidates, players)
        ).items():
            cast = {role: self.fleet.agents[node] for role, node in nodes.items()}
            crew = Crew(str(run), cast, self._lease_seconds)
            self._running[run] = crew, asyncio.create_task(self._conduct(run, crew))

    async def _conduct(self, run: UUID, crew: Crew) -> None:
        try:
            await Runner(crew, self._database, self._keys, self._announce, self.open_air).run()
        except DBAPIError as error:
            log.error("cannot store the end of run %s: %s", run, error.orig)
        finally:
            del self._running[run]
            self._announce()
            self.wake()

    def _announce(self) -> None:
        self.next_change.set()
        self.next_change = asyncio.Event()
