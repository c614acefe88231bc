"""Keeps a trial's nodes waiting while their user works by hand."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain

from hoplab.engine.analysis.proof import describe_faults, missing_routes
from hoplab.engine.plan import link_changes
from hoplab.engine.plan.context import RunContext
from hoplab.engine.plan.layout import StepLayout
from hoplab.errors import Conflict, HoplabError
from hoplab.experiment.experiment import Trial
from hoplab.kinds.measurements.probing.events import Event
from hoplab.model import limits
from hoplab.model.results.run import Held, HoldMode
from hoplab.model.wire.session import HOLD_BARRIER, LinksJob
from hoplab.server.runner.air import TrialAir
from hoplab.server.runner.feed import LiveTrial
from hoplab.server.runner.run_nodes import Interrupted, RunNodes

_CHANGE_SECONDS = 20
_FAILED = "failed: "


@dataclass(frozen=True)
class TrialInHand:
    context: RunContext
    trial: Trial
    live: LiveTrial
    air: TrialAir | None


class Hold:
    """Of one attempt of a run."""

    def __init__(self, nodes: RunNodes, changed: Callable[[], None]) -> None:
        self.nodes, self._changed = nodes, changed
        self.mode: HoldMode | None = None
        self.held: Held | None = None
        self.is_set_up = False
        """The nodes take sessions."""
        self._in_hand: TrialInHand | None = None
        self._changes: list[Event] = []
        self._changing = asyncio.Lock()

    async def at_barrier(self, in_hand: TrialInHand, barrier: int, failed: int | None) -> None:
        """Called when all nodes have met. They go on when it returns."""
        steps = StepLayout(len(in_hand.trial.point.measure))
        if barrier == 0:
            self.is_set_up = True
            self._changed()
        if barrier == HOLD_BARRIER and (self.mode == "up" or failed is not None):
            await self._hold(in_hand, failed)
        elif barrier == 2 * steps.measurements.stop and in_hand.live.by_hand:
            # The second proof is of the experiment's own links, like the first.
            plans = in_hand.live.plans.items()
            await self._order({role: LinksJob(network=p.network, news="") for role, p in plans})
            in_hand.live.by_hand = None
        if barrier == (2 * steps.proofs["after"][1] + 1 if self.mode == "up" else HOLD_BARRIER):
            self.is_set_up = False

    async def go_on(self, trial: int) -> None:
        """Does nothing unless that trial is held, so it can safely be asked again."""
        async with self._changing:
            if self.held and self.held.trial == trial:
                self.held = None
                self.nodes.wake()

    async def change_links(self, change: Event) -> Held:
        async with self._changing:
            if not (self.held and self._in_hand):
                raise Conflict("the network is being set up or measured. Try again when it stands")
            if len(self._changes) >= limits.EVENTS:
                raise Conflict(f"its links have been changed {limits.EVENTS:,} times, the limit")
            held, changes = self.held, [*self._changes, change]
            words = await self._apply(self._in_hand, changes)
            self._changes, held.changes = changes, words
            self._changed()
            return held

    async def _hold(self, in_hand: TrialInHand, failed: int | None) -> None:
        nodes, attempt = self.nodes, self.nodes.attempt.number
        self._in_hand, self._changes = in_hand, self._changes if self.mode == "up" else []
        if in_hand.air:
            await in_hand.air.hold()
        nodes.is_held = True
        try:
            await nodes.catch_up()
            problem = None if failed is None else self._problem(in_hand.live)
            words = (
                await self._apply(in_hand, self._changes) if self._changes and not problem else []
            )
            self.held = Held(
                trial=in_hand.trial.index, attempt=attempt, problem=problem, changes=words
            )
            self._changed()
            await self._wait()
        finally:
            self.held, nodes.is_held = None, False
            nodes.renew()
            self._changed()

    async def _wait(self) -> None:
        try:
            until = time.monotonic() + limits.HOLD_SECONDS
            if not await self.nodes.wait_for(lambda: not self.held, until) and self.mode == "up":
                hours = limits.HOLD_SECONDS // 3600
                raise Interrupted(
                    "cancelled", f"the network had stood for {hours} hours, the limit"
                )
        except Interrupted as interruption:
            if self.mode == "up" or interruption.status != "cancelled":
                raise
            # The trial has failed already, and its result says why.
            self.nodes.finish_trial_first()

    def _problem(self, live: LiveTrial) -> str:
        proof = live.proof()
        if proof.faults:
            return describe_faults(proof.faults)
        said = (
            f"{entry.role}: {entry.text.removeprefix(_FAILED)}"
            for entry in self.nodes.feed.lines_after(0)[0]
            if (entry.trial, entry.source) == (live.head.index, "agent")
            and entry.text.startswith(_FAILED)
            and not entry.text.endswith("does not hold")
        )
        # A daemon that has ended is the cause of the routes that it leaves missing.
        unrouted = (w for w, fails in missing_routes(live.point, live.reports, proof) if fails)
        unknown = "a step failed. `hoplab logs` has the nodes' words"
        return next(chain(said, unrouted), unknown).removesuffix(".")

    async def _apply(self, in_hand: TrialInHand, changes: list[Event]) -> list[str]:
        point = in_hand.trial.point
        phase = link_changes.phase_of(point, changes)
        jobs = await asyncio.to_thread(link_changes.jobs_for, in_hand.context, in_hand.trial, phase)
        in_hand.live.by_hand = phase
        await self._order(jobs)
        return list(link_changes.in_force(point, phase))

    async def _order(self, jobs: Mapping[str, LinksJob]) -> None:
        agents, sessions = self.nodes.agents_by_role, self.nodes.sessions
        opened = {role: sessions.open(agents[role], job) for role, job in jobs.items()}
        for role, session in opened.items():
            if not await session.wait(_CHANGE_SECONDS) or session.status:
                why = session.error or "it did not answer"
                raise HoplabError(f"role {role} could not change its links: {why}")
