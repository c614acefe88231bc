"""The nodes of one run: giving them orders, and waiting for their reports."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping
from functools import partial

from hoplab.experiment.plan import Execute, Plan
from hoplab.model.results.trial import Status
from hoplab.model.wire import messages
from hoplab.model.wire.abilities import COMMANDS
from hoplab.model.wire.base import RunAttempt, Scheme, Wire
from hoplab.model.wire.failures import FailureKind
from hoplab.model.wire.plan import ClockOffset
from hoplab.model.wire.results import Batch
from hoplab.server.agents.fleet import Agent, Assignment, Report
from hoplab.server.runner.air import TrialAir
from hoplab.server.runner.service_station import ServiceStation

# Making an RSA-4096 key takes a Raspberry Pi tens of seconds.
_SECONDS_PER_KEY = 120
_RESTORE_SECONDS = 5
_CLOCK_SECONDS = 2
_RETURN_SECONDS = 150
_NOT_THE_NODES_FAULT: tuple[FailureKind, ...] = ("plan_unreadable", "lease_lapsed")


class Interrupted(Exception):
    """The run cannot go on. With the status `running`, the next controller resumes it."""

    def __init__(self, status: Status, error: str | None, faulty_node: str | None) -> None:
        self.status, self.error, self.faulty_node = status, error, faulty_node


class RunNodes:
    def __init__(
        self, attempt: RunAttempt, agents_by_role: Mapping[str, Agent], lease_seconds: int
    ) -> None:
        self.attempt, self.run = attempt, str(attempt)
        self.agents_by_role, self.lease_seconds = agents_by_role, lease_seconds
        self._assignments: dict[str, Assignment] = {}
        self._ready: dict[str, messages.Ready] = {}
        self._reached: dict[str, messages.Reached] = {}
        self._ended: dict[str, int] = {}
        self._released: set[str] = set()
        self._times: dict[str, tuple[messages.Time, float]] = {}
        self._trial: int | None = None
        self._station: ServiceStation | None = None
        self._interruption: Interrupted | None = None
        self._changed = asyncio.Event()

    def interrupt(self, status: Status, error: str | None, faulty_node: str | None = None) -> None:
        """The first cause stands."""
        self._interruption = self._interruption or Interrupted(status, error, faulty_node)
        self._changed.set()

    def check(self) -> None:
        if self._interruption:
            raise self._interruption

    async def lease(
        self,
        run_name: str,
        schemes: Mapping[str, list[Scheme]],
        bluetooth: set[str],
        files: Mapping[str, bytes],
    ) -> dict[str, messages.Ready]:
        for role, agent in self.agents_by_role.items():
            assignment = Assignment(self.attempt, run_name, role, partial(self._on_report, role))
            agent.assignment = self._assignments[role] = assignment
            order = messages.Lease(
                run=self.run,
                seconds=self.lease_seconds,
                schemes=schemes[role],
                bluetooth=role in bluetooth,
                files=dict(files) if COMMANDS in agent.hello.inventory.abilities else {},
            )
            self._order(role, order, keep=0)
        patience = self.lease_seconds + _SECONDS_PER_KEY * max(map(len, schemes.values()))
        await self._until(self._ready.__contains__, time.monotonic() + patience, "get ready")
        return {role: self._ready[role] for role in self.agents_by_role}

    def renew(self) -> None:
        """Also gives up on a node whose lease must have lapsed."""
        for agent in self.agents_by_role.values():
            agent.send(messages.Renew(run=self.run))
        silence = {role: agent.silent_seconds for role, agent in self.agents_by_role.items()}
        if silence[role := max(silence, key=silence.__getitem__)] > self.lease_seconds:
            # If all have gone quiet, the fault is more likely the controller's own network.
            alone = min(silence.values()) < self.lease_seconds / 2
            why = f"{self._name(role)} was silent for {self.lease_seconds} s"
            self.interrupt("failed", why, role if alone else None)

    async def read_clocks(self, trial: int) -> dict[str, ClockOffset]:
        """Of the nodes that answer in time. Each was read between question and answer."""
        asked = {}
        self._times.clear()
        for role, agent in self.agents_by_role.items():
            if agent.hello.inventory.checks:
                asked[role] = time.time()
                agent.send(messages.AskTime(run=self.run, number=trial))
        await self._at_most(_CLOCK_SECONDS, lambda: self._times.keys() >= asked.keys())
        return {
            role: ClockOffset(
                offset_ms=(told.seconds - (asked[role] + answered) / 2) * 1000,
                within_ms=abs(answered - asked[role]) / 2 * 1000,
            )
            for role, (told, answered) in self._times.items()
            if role in asked and told.number == trial and abs(told.seconds) < 2**40
        }

    async def perform(
        self,
        trial: int,
        plans: Mapping[str, Plan],
        seconds: float,
        station: ServiceStation,
        air: TrialAir | None,
    ) -> None:
        """Keeps the nodes in step until each one's last batch is stored."""
        self._trial, self._station, passed = trial, station, -1
        for role, plan in plans.items():
            self._order(role, Execute(plan=plan), keep=1)
        deadline = time.monotonic() + seconds + self.lease_seconds

        if any(plan.peers for plan in plans.values()):
            for assignment in self._assignments.values():
                assignment.away = True
            await self._until(self._has_ended, deadline + _RETURN_SECONDS, "come back")
            return

        def waits(role: str) -> bool:
            reached = self._reached.get(role)
            return bool(reached and reached.trial == trial and reached.barrier > passed)

        while True:
            await self._until(lambda r: waits(r) or self._has_ended(r), deadline, "finish a step")
            if not (
                waiting := [self._reached[role] for role in self.agents_by_role if waits(role)]
            ):
                return
            if len(waiting) < len(self.agents_by_role) or len({r.barrier for r in waiting}) > 1:
                # A node that ends early says why right after its last batch.
                await self._until(lambda _: False, time.monotonic() + 1, "keep step")
            passed = waiting[0].barrier
            failed = min(
                (r.failed_step for r in waiting if r.failed_step is not None), default=None
            )
            step, is_its_end = divmod(passed, 2)
            if air and not is_its_end:
                await air.begin(step)
            order = messages.Proceed(run=self.run, trial=trial, barrier=passed, failed_step=failed)
            for role in self.agents_by_role:
                self._order(role, order, keep=2)

    async def release(self) -> None:
        """Waits briefly for the nodes to restore themselves and hand in what they have."""
        for role in self._assignments:
            self._order(role, messages.Release(run=self.run), keep=0)

        def done(role: str) -> bool:
            began = role in self._reached and self._reached[role].trial == self._trial
            handed_in = role in self._released and (self._has_ended(role) or not began)
            return handed_in or not self.agents_by_role[role].online

        await self._at_most(_RESTORE_SECONDS, lambda: all(map(done, self._assignments)))
        for role, assignment in self._assignments.items():
            if self.agents_by_role[role].assignment is assignment:
                self.agents_by_role[role].assignment = None

    async def _at_most(self, seconds: float, done: Callable[[], bool]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not done():
                    self._changed.clear()
                    await self._changed.wait()

    def _has_ended(self, role: str) -> bool:
        return self._ended.get(role) == self._trial

    def _name(self, role: str) -> str:
        return f"node {self.agents_by_role[role].hello.name} (role {role})"

    def _order(self, role: str, order: Wire, keep: int) -> None:
        """The order replaces all open ones but the first `keep`."""
        self._assignments[role].open_orders[keep:] = [order]
        self.agents_by_role[role].send(order)

    def _on_report(self, role: str, report: Report) -> None:
        match report:
            case messages.Ready():
                self._ready[role] = report
            case messages.Time():
                self._times[role] = report, time.time()
            case messages.Reached():
                self._reached[role] = report
            case messages.Released():
                self._released.add(role)
                # Neither a plan that is too new for it nor a stalled controller is its fault.
                excused = report.failure.kind in _NOT_THE_NODES_FAULT
                why = f"{self._name(role)} left the run: {report.reason}"
                self.interrupt("failed", why, None if excused else role)
            case messages.Visit() if self._station and report.trial == self._trial:
                self.agents_by_role[role].send(self._station.serve(role, report))
            case Batch() if report.end and report.trial == self._trial:
                self._ended[role] = report.trial
                self._assignments[role].away = False
        self._changed.set()

    async def _until(self, done: Callable[[str], bool], deadline: float, what: str) -> None:
        # One that is done stays so, and with many nodes there is no time to ask again.
        for late in self.agents_by_role:
            while not done(late):
                self.check()
                self._changed.clear()
                try:
                    await asyncio.wait_for(self._changed.wait(), deadline - time.monotonic())
                except TimeoutError:
                    alone = sum(not done(role) for role in self.agents_by_role) == 1
                    why = f"{self._name(late)} did not {what} in time"
                    self.interrupt("failed", why, late if alone else None)
        self.check()
