"""Starts queued runs when their nodes are free, resumes those that nobody conducts, and knows the
ones in progress."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping
from uuid import UUID

from hoplab.engine.schedule.reasons import listed
from hoplab.model.results.trial import Status
from hoplab.model.wire.base import RunAttempt
from hoplab.server.agents.fleet import Fleet
from hoplab.server.auth.keys import Keys
from hoplab.server.runner.air import OpenAir
from hoplab.server.runner.run import Runner
from hoplab.server.runner.run_nodes import RunNodes
from hoplab.server.store import digests, nodes, queue, reservations, resumption, scheduling
from hoplab.server.store.database import OUTAGE, Database
from hoplab.server.store.leader import LeadershipLost

# Changes wake the dispatcher at once. This is for the calendar, and for the end of an outage.
_POLL_SECONDS = 2
_SIGHTINGS_SECONDS = 60
# An agent notices a dead link after 15 s, and then redials within 5 s.
_REDIAL_SECONDS = 20

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self, database: Database, fenced: Database, keys: Keys, lease_seconds: int
    ) -> None:
        self._database, self._fenced = database, fenced
        self._keys, self._lease_seconds = keys, lease_seconds
        self._wake = asyncio.Event()
        self._closing = False
        self._running: dict[UUID, tuple[RunNodes, asyncio.Task[None]]] = {}
        self._orphans: dict[UUID, tuple[resumption.OrphanedRun, float]] = {}
        """Each with the time at which its nodes are given up."""
        self._sighted_at = time.monotonic()
        self.fleet = Fleet(on_change=self.wake)
        self.open_air: OpenAir | None = None
        """Only the one-machine lab has an emulated air."""
        self.next_change = asyncio.Event()
        """Set once, and then replaced, when the progress of some run may have changed."""

    @property
    def is_one_machine(self) -> bool:
        return self.open_air is not None

    def wake(self) -> None:
        self._wake.set()

    async def serve(self) -> None:
        """Ends after `close`, once the runs in progress have freed their nodes. The next controller
        resumes them."""
        digesting = asyncio.create_task(self._digest())
        while not self._closing:
            self._wake.clear()
            try:
                await self._attend()
            except (*OUTAGE, LeadershipLost) as error:
                log.warning("cannot work the queue: %r", getattr(error, "orig", error))
            except Exception:
                log.exception("cannot work the queue")
            self._announce()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _POLL_SECONDS)
        await asyncio.gather(*(self.interrupt(run, "running", None) for run in self._running))
        digesting.cancel()
        with contextlib.suppress(*OUTAGE):
            await self._note_sightings(everyone=True)

    async def _digest(self) -> None:
        """Brings ended runs into the views, also those from before an upgrade or an import."""
        while True:
            change = self.next_change
            with contextlib.suppress(*OUTAGE):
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
            run_nodes, task = self._running[run]
            run_nodes.interrupt(status, error)
            await asyncio.wait([task])
        self.wake()

    async def _attend(self) -> None:
        conducted = set(self._running)
        found = await self._database(resumption.overview)
        if found.running and await self._database(reservations.evict):
            self.wake()
        for run in found.to_cancel.keys() & self._running.keys():
            self._running[run][0].interrupt("cancelled", found.to_cancel[run])
        self._orphans = {run: each for run, each in self._orphans.items() if run in found.running}
        for run in found.running - conducted:
            if run in found.to_cancel:
                await self._fenced(queue.finish, run, "cancelled", found.to_cancel[run])
            else:
                await self._take_up(run)
        if found.has_queue:
            hellos = {agent.node: agent.hello for agent in self.fleet.online}
            started = await self._fenced(
                scheduling.start_what_fits, self.fleet.inventories, hellos, self.is_one_machine
            )
            for run, nodes_by_role in started.items():
                self._start(RunAttempt(run), nodes_by_role)
        await self._note_sightings(time.monotonic() - self._sighted_at > _SIGHTINGS_SECONDS)

    async def _take_up(self, run: UUID) -> None:
        if run not in self._orphans:
            found = await self._database(resumption.orphan, run)
            patience = self._lease_seconds + _REDIAL_SECONDS + found.away_seconds
            self._orphans[run] = found, time.monotonic() + patience
        orphan, deadline = self._orphans[run]
        online = {agent.node for agent in self.fleet.online}
        if not (absent := listed(name for n, name in orphan.names.items() if n not in online)):
            del self._orphans[run]
            if attempt := await self._fenced(resumption.resume, run):
                self._start(attempt, orphan.nodes_by_role)
        elif time.monotonic() < deadline:
            await self._fenced(resumption.note_wait, run, f"{absent} to come back, to resume")
        else:
            why = f"the controller stopped during the run, and {absent} did not come back"
            await self._fenced(queue.finish, run, "failed", why)

    async def _note_sightings(self, everyone: bool) -> None:
        seen, self.fleet.departed = self.fleet.departed, set()
        if everyone:
            seen |= {agent.node for agent in self.fleet.online}
            self._sighted_at = time.monotonic()
        if seen:
            await self._database(nodes.mark_seen, seen)

    def _start(self, attempt: RunAttempt, nodes_by_role: Mapping[str, UUID]) -> None:
        agents = {role: self.fleet.agents[node] for role, node in nodes_by_role.items()}
        run_nodes = RunNodes(attempt, agents, self._lease_seconds)
        self._running[attempt.run] = run_nodes, asyncio.create_task(self._conduct(run_nodes))

    async def _conduct(self, run_nodes: RunNodes) -> None:
        databases = self._database, self._fenced
        try:
            await Runner(run_nodes, *databases, self._keys, self._announce, self.open_air).run()
        except (*OUTAGE, LeadershipLost) as error:
            why = getattr(error, "orig", error)
            log.warning("run %s waits to be resumed: %r", run_nodes.attempt.run, why)
        finally:
            del self._running[run_nodes.attempt.run]
            self._announce()
            self.wake()

    def _announce(self) -> None:
        self.next_change.set()
        self.next_change = asyncio.Event()
