"""Starts queued runs when their nodes are free, takes interrupted ones to their next attempt, and
knows the ones in progress."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping
from uuid import UUID

from hoplab.engine.schedule.retries import CONTROLLER_STOPPED, Fault
from hoplab.model.results.trial import Status
from hoplab.model.wire.base import RunAttempt
from hoplab.model.wire.messages import Hello, Inventory
from hoplab.server.agents.fleet import Fleet
from hoplab.server.auth.keys import Keys
from hoplab.server.runner.air import OpenAir
from hoplab.server.runner.hold import Hold
from hoplab.server.runner.run import Runner
from hoplab.server.runner.run_nodes import RunNodes
from hoplab.server.runner.waiting import Wait
from hoplab.server.store import conclusion, digests, nodes, recovery, reservations, scheduling
from hoplab.server.store.database import OUTAGE, Database
from hoplab.server.store.disk import Disk
from hoplab.server.store.leader import LeadershipLost

# Changes wake the dispatcher at once. This is for the calendar, and for the end of an outage.
_POLL_SECONDS = 2
_GATHERING_SECONDS = 0.1
_SIGHTINGS_SECONDS = 60
# Each trial and each agent that connects is a change, and few of them end a run.
_DIGEST_GAP_SECONDS = 0.1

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
        self.holds: dict[UUID, Hold] = {}
        """Of each run in progress, whether or not it is ever held."""
        self._faults: dict[UUID, Fault] = {}
        self._waits: dict[UUID, Wait] = {}
        self._attending = asyncio.Lock()
        self._sighted_at = time.monotonic()
        self.fleet = Fleet(on_change=self._wake_soon)
        self._waking: asyncio.TimerHandle | None = None
        self.open_air: OpenAir | None = None
        """Only the one-machine lab has an emulated air."""
        self.disk: Disk | None = None
        """Only a private PostgreSQL's is known."""
        self.next_change = asyncio.Event()
        """Set once, and then replaced, when the progress of some run may have changed."""

    @property
    def is_one_machine(self) -> bool:
        return self.open_air is not None

    def wake(self) -> None:
        self._wake.set()

    def _wake_soon(self) -> None:
        """Once for all the nodes that come or go together."""
        loop = asyncio.get_running_loop()
        if not self._waking or self._waking.when() <= loop.time():
            self._waking = loop.call_later(_GATHERING_SECONDS, self.wake)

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
        for wait in self._waits.values():
            wait.close()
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
            await asyncio.sleep(_DIGEST_GAP_SECONDS)
            await change.wait()

    def close(self) -> None:
        self._closing = True
        self.wake()

    async def interrupt(self, run: UUID, status: Status, error: str | None) -> None:
        """Returns when the run has left its nodes. One that was cancelled has ended by then."""
        if run in self._running:
            run_nodes, task = self._running[run]
            run_nodes.interrupt(status, error)
            await asyncio.wait([task])
        if status == "cancelled" and (run in self._waits or run in self._faults):
            with contextlib.suppress(LeadershipLost):
                await self._attend()
        self.wake()

    async def _attend(self) -> None:
        async with self._attending:
            conducted = set(self._running)
            found = await self._database(recovery.overview)
            if found.running and await self._database(reservations.evict):
                self.wake()
            for run in found.to_cancel.keys() & self._running.keys():
                self._running[run][0].interrupt("cancelled", found.to_cancel[run])
            for run in (self._waits.keys() | self._faults.keys()) - found.running:
                self._forget(run)
            for run in found.running - conducted:
                if run in found.to_cancel:
                    await self._conclude(run, "cancelled", found.to_cancel[run])
                else:
                    await self._recover(run)
            if found.has_queue:
                started = await self._fenced(
                    scheduling.start_what_fits, *self._online(), self.is_one_machine
                )
                for attempt, nodes_by_role in started.items():
                    self._start(attempt, nodes_by_role)
            await self._note_sightings(time.monotonic() - self._sighted_at > _SIGHTINGS_SECONDS)

    def _online(self) -> tuple[dict[UUID, Inventory], dict[UUID, Hello]]:
        return self.fleet.inventories, {agent.node: agent.hello for agent in self.fleet.online}

    async def _recover(self, run: UUID) -> None:
        """Takes a run that nobody conducts one step towards its next attempt."""
        if run not in self._waits:
            fault = self._faults.get(run, CONTROLLER_STOPPED)
            found = await self._fenced(recovery.interrupt, run, fault)
            if not isinstance(found, recovery.Interruption):
                await self._fail(run, found or fault)
                return
            log.warning("run %s is interrupted: %r", run, fault.reason)
            self._waits[run] = Wait(found, self.fleet, self._lease_seconds, self.wake)
        if (wait := self._waits[run]).is_pausing:
            return
        if wait.found.nodes_by_role and (full := self.disk and self.disk.problem()):
            if wait.is_over:
                await self._fail(run, Fault("controller", full))
            else:
                await self._fenced(recovery.note_wait, run, "space on the controller's disk")
            return
        if not (absent := wait.absent) or wait.wants_spares:
            own = wait.found.nodes_by_role
            if going := await self._fenced(recovery.go_on, run, own, absent, *self._online()):
                self._forget(run)
                self._start(*going)
                return
        if wait.absent and wait.is_over:
            await self._fail(run, wait.failure)
        elif wait.absent and wait.is_noticeable:
            in_vain = await self._fenced(recovery.note_wait, run, wait.waiting_for)
            if in_vain:
                await self._fail(run, in_vain)

    async def _fail(self, run: UUID, fault: Fault) -> None:
        await self._conclude(run, "failed", fault.reason, fault.role)

    async def _conclude(
        self, run: UUID, status: Status, error: str | None, faulty_role: str | None = None
    ) -> None:
        blamed = {faulty_role: error} if faulty_role and error else {}
        await self._fenced(conclusion.conclude, run, status, error, blamed, self.is_one_machine)
        self._forget(run)

    def _forget(self, run: UUID) -> None:
        self._faults.pop(run, None)
        if wait := self._waits.pop(run, None):
            wait.close()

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
        run, databases = run_nodes.attempt.run, (self._database, self._fenced)
        try:
            runner = Runner(run_nodes, *databases, self._keys, self._announce, self.open_air)
            runner.disk, self.holds[run] = self.disk, runner.hold
            if fault := await runner.run():
                self._faults[run] = fault
        except (*OUTAGE, LeadershipLost) as error:
            log.warning("run %s waits to be resumed: %r", run, getattr(error, "orig", error))
        finally:
            del self._running[run]
            self.holds.pop(run, None)
            run_nodes.feed.wake()
            self._announce()
            self.wake()

    def _announce(self) -> None:
        self.next_change.set()
        self.next_change = asyncio.Event()
