"""The nodes of one run: giving them orders, and waiting for their reports."""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from hoplab.engine.plan.layout import lead_seconds
from hoplab.engine.schedule.reasons import listed
from hoplab.engine.schedule.retries import Fault
from hoplab.experiment.plan import Execute, Plan, Step
from hoplab.model.results.trial import Status
from hoplab.model.wire import messages
from hoplab.model.wire.abilities import COMMANDS
from hoplab.model.wire.base import RunAttempt, Scheme, Wire
from hoplab.model.wire.plan import ClockOffset
from hoplab.model.wire.results import Batch, TrialEnd
from hoplab.model.wire.session import HOLD_BARRIER, Output
from hoplab.server.agents.fleet import Agent, Assignment, Report
from hoplab.server.runner.air import TrialAir
from hoplab.server.runner.feed import Feed
from hoplab.server.runner.service_station import ServiceStation
from hoplab.server.runner.sessions import Sessions
from hoplab.server.runner.silences import Silences
from hoplab.server.store.nodes import REVOKED

# Making an RSA-4096 key takes a Raspberry Pi tens of seconds.
_SECONDS_PER_KEY = 120
_RESTORE_SECONDS = 5
_CLOCK_SECONDS = 2
_RETURN_SECONDS = 150
_LONGEST_REASON = 500


def _measures(step: Step) -> bool:
    return step.flow is not None and not step.alongside


class Interrupted(Exception):
    """The end of an attempt. With the status `running`, the run gets another."""

    def __init__(self, status: Status, error: str | None, fault: Fault | None = None) -> None:
        self.status, self.error, self.fault = status, error, fault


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
        self._faults: dict[str, TrialEnd] = {}
        self.silences = Silences(self.agents_by_role)
        self._renewed_at, self._was_stalled = time.monotonic(), False
        self._trial: int | None = None
        self._station: ServiceStation | None = None
        self._interruption: Interrupted | None = None
        self._changed = asyncio.Event()
        self.feed, self.sessions = Feed(self._send_renewals), Sessions(self.run)
        self.is_held = False
        self._finishes_trial = False

    def interrupt(self, status: Status, error: str | None, fault: Fault | None = None) -> None:
        """The first cause stands."""
        self._interruption = self._interruption or Interrupted(status, error, fault)
        self._changed.set()

    def _fault_of(self, roles: Sequence[str], what: str) -> Fault:
        """Nobody is blamed for what several nodes share."""
        is_alone = len(roles) == 1 < len(self.agents_by_role)
        reason = f"{listed(map(self._name, roles))} {what}"[:_LONGEST_REASON]
        return Fault("node", reason, roles[0] if is_alone else None)

    def _interrupt_for(self, fault: Fault) -> None:
        """Nodes that seem to fail just after the controller stood still are not the cause."""
        if self._was_stalled or time.monotonic() - self._renewed_at > self._stall_seconds:
            fault = Fault("controller", "the controller was frozen or asleep")
        self.interrupt("running", None, fault)

    @property
    def _stall_seconds(self) -> float:
        return self.lease_seconds * 0.7

    @property
    def reported_fault(self) -> Fault | None:
        """What the nodes say has happened to them in the last trial."""
        if not (roles := [role for role in self.agents_by_role if role in self._faults]):
            return None
        end = self._faults[roles[0]]
        what = str(end.fault)
        fault = self._fault_of(roles, re.sub("^was ", "were ", what) if roles[1:] else what)
        return replace(fault, role=None) if end.fault_may_be_shared else fault

    def dropout(self, *, on_tested_radio: bool) -> Fault | None:
        """Of the last trial. Where the control link shares the radio under test, the experiment
        itself may have silenced the node."""
        lasted = self.silences.seconds
        if not (roles := [r for r in lasted if self._ready[r].link.manages == on_tested_radio]):
            return None
        verb = "were" if roles[1:] else "was"
        fault = self._fault_of(roles, f"{verb} silent for {max(lasted[r] for r in roles):.0f} s")
        return fault if len(lasted) == 1 else replace(fault, role=None)

    def check(self) -> None:
        if self._interruption and not self._finishes_trial:
            raise self._interruption

    def finish_trial_first(self) -> None:
        """An interruption waits until the nodes have ended the present trial."""
        self._finishes_trial = True

    def wake(self) -> None:
        self._changed.set()

    async def wait_for(self, done: Callable[[], bool], deadline: float) -> bool:
        """False at the deadline. Whoever makes `done` hold must call `wake`."""
        await self._at_most(deadline - time.monotonic(), lambda: done() or bool(self._interruption))
        self.check()
        return done()

    async def catch_up(self) -> None:
        """Returns when the nodes have sent all their news. They answer in order."""
        self._send_renewals()
        await self.read_clocks(HOLD_BARRIER)

    def _send_renewals(self) -> None:
        is_watched = self.feed.is_watched
        for role, agent in self.agents_by_role.items():
            # News would take airtime from the radio under test.
            may_tell = role in self._ready and not self._ready[role].link.manages
            watched = self.is_held or (is_watched and may_tell)
            agent.send(messages.Renew(run=self.run, watched=watched))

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
        if self.feed.is_watched:
            self._send_renewals()
        return {role: self._ready[role] for role in self.agents_by_role}

    def renew(self) -> None:
        """Also gives up on a node whose lease must have lapsed."""
        self._send_renewals()
        self.sessions.review()
        before, self._renewed_at = self._renewed_at, time.monotonic()
        self._was_stalled = self._renewed_at - before > self._stall_seconds
        silence = {role: agent.silent_seconds for role, agent in self.agents_by_role.items()}
        # After a stall, what the nodes have sent meanwhile is still to be read.
        if not self._was_stalled and max(silence.values(), default=0) > self.lease_seconds:
            quiet = [role for role in silence if silence[role] > self.lease_seconds / 2]
            what = f"{'were' if quiet[1:] else 'was'} silent for {self.lease_seconds} s"
            self._interrupt_for(self._fault_of(quiet, what))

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
        at_barrier: Callable[[int, int | None], Awaitable[None]] | None = None,
    ) -> None:
        """Keeps the nodes in step until each one's last batch is stored. `at_barrier` gets each
        barrier's number and the first step that failed, and the nodes wait for it."""
        self._trial, self._station, passed = trial, station, -1
        self._faults.clear()
        self.silences.begin_trial()
        for role, plan in plans.items():
            self._order(role, Execute(plan=plan), keep=1)
        deadline = time.monotonic() + seconds + self.lease_seconds

        if any(plan.peers for plan in plans.values()):
            for assignment in self._assignments.values():
                assignment.away = True
            await self._until(self._has_ended, deadline + _RETURN_SECONDS, "come back")
            return

        any_plan, lead = next(iter(plans.values())), lead_seconds(len(plans))
        is_virtual = all(agent.hello.virtual for agent in self.agents_by_role.values())
        goes_by_clock = is_virtual and (air or any_plan.schedule)

        def waits(role: str) -> bool:
            reached = self._reached.get(role)
            return bool(reached and reached.trial == trial and reached.barrier != passed)

        while True:
            await self._until(lambda r: waits(r) or self._has_ended(r), deadline, "finish a step")
            if not (
                waiting := [self._reached[role] for role in self.agents_by_role if waits(role)]
            ):
                self._finishes_trial = False
                return
            if len(waiting) < len(self.agents_by_role) or len({r.barrier for r in waiting}) > 1:
                # A node that ends early says why right after its last batch.
                self._finishes_trial = False
                await self._until(lambda _: False, time.monotonic() + 1, "keep step")
            passed = waiting[0].barrier
            self.silences.note_barrier()
            failed = min(
                (r.failed_step for r in waiting if r.failed_step is not None), default=None
            )
            if at_barrier:
                met_at = time.monotonic()
                await at_barrier(passed, failed)
                deadline += time.monotonic() - met_at
            step, begins = passed // 2, passed % 2 == 0 and passed != HOLD_BARRIER
            if air and begins:
                await air.begin(step)
            has_common_start = goes_by_clock and begins and _measures(any_plan.steps[step])
            if begins and self.feed.trial:
                self.feed.trial.starts[step] = time.monotonic() + (lead if has_common_start else 0)
            order = messages.Proceed(
                run=self.run,
                trial=trial,
                barrier=passed,
                failed_step=failed,
                at_s=time.time() + lead if has_common_start else None,
            )
            for role in self.agents_by_role:
                self._order(role, order, keep=2)

    async def release(self) -> None:
        """Waits briefly for the nodes to restore themselves and hand in what they have."""
        self.sessions.close("the network was taken down")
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
            case messages.News():
                self.feed.take_news(role, report)
                return
            case Output():
                self.sessions.take(self.agents_by_role[role], report)
                return
            case messages.Ready():
                self._ready[role] = report
            case messages.Time():
                self._times[role] = report, time.time()
            case messages.Reached():
                self._reached[role] = report
            case messages.Released():
                self._released.add(role)
                self._on_leaving(role, report)
            case messages.Visit() if self._station and report.trial == self._trial:
                self.agents_by_role[role].send(self._station.serve(role, report))
            case Batch() if report.end and report.trial == self._trial:
                self._ended[role] = report.trial
                self._assignments[role].away = False
                if self.feed.is_watched:
                    self.feed.take_log(role, report.log)
                if report.end.fault:
                    self._faults[role] = report.end
        self._changed.set()

    def _on_leaving(self, role: str, report: messages.Released) -> None:
        fault = self._fault_of([role], f"left the run: {report.reason}")
        if report.failure.kind == "plan_unreadable" or report.reason == REVOKED:
            # No wait would mend it.
            self.interrupt("failed", fault.reason)
        elif report.failure.kind == "lease_lapsed":
            # The renewals may have been lost on the controller's side.
            self._interrupt_for(Fault("node", fault.reason))
        else:
            self._interrupt_for(fault)

    async def _until(self, done: Callable[[str], bool], deadline: float, what: str) -> None:
        # One that is done stays so, and with many nodes there is no time to ask again.
        for late in self.agents_by_role:
            while not done(late):
                self.check()
                self._changed.clear()
                try:
                    await asyncio.wait_for(self._changed.wait(), deadline - time.monotonic())
                except TimeoutError:
                    self._finishes_trial = False
                    if roles := [role for role in self.agents_by_role if not done(role)]:
                        self._interrupt_for(self._fault_of(roles, f"did not {what} in time"))
        self.check()
