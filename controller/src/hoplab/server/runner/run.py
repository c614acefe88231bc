"""Takes one run through its trials."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from itertools import zip_longest
from typing import NoReturn

from sqlalchemy.orm import Session

from hoplab.engine.analysis.faulty_node import faulty_node
from hoplab.engine.analysis.host import SATURATED, is_saturated
from hoplab.engine.analysis.summary import RunFigures
from hoplab.engine.analysis.trial import judge, trial_data, verdict
from hoplab.engine.plan.air import air_model, air_settings, needs_air
from hoplab.engine.plan.build import build_plans, schemes_for
from hoplab.engine.plan.context import RunContext
from hoplab.engine.plan.layout import StepLayout
from hoplab.engine.plan.schedule import with_schedule
from hoplab.engine.plan.steps import longest_seconds
from hoplab.engine.schedule.needs import needs_of
from hoplab.engine.schedule.retries import DISK_FULL, Fault
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Experiment, Point, Trial
from hoplab.experiment.plan import Plan
from hoplab.kinds.radios.bluetooth import Bluetooth
from hoplab.model.results.trial import Outcome, Status, TrialHead, TrialResult
from hoplab.server.auth.keys import Keys
from hoplab.server.runner.air import OpenAir, TrialAir
from hoplab.server.runner.hold import Hold, TrialInHand
from hoplab.server.runner.run_nodes import Interrupted, RunNodes
from hoplab.server.runner.service_station import ServiceStation
from hoplab.server.runner.silences import TICK_SECONDS
from hoplab.server.store import batches, conclusion, digests, queue, recovery, trials
from hoplab.server.store.database import OUTAGE, Database
from hoplab.server.store.disk import Disk
from hoplab.server.store.leader import LeadershipLost

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        run_nodes: RunNodes,
        database: Database,
        fenced: Database,
        keys: Keys,
        changed: Callable[[], None],
        open_air: OpenAir | None,
    ):
        self._nodes, self._run, self._open_air = run_nodes, run_nodes.attempt.run, open_air
        self._database, self._fenced, self._keys, self._changed = database, fenced, keys, changed
        self._blamed: dict[str, str] = {}
        self.disk: Disk | None = None
        self.hold = Hold(run_nodes, self._announce)

    def _announce(self) -> None:
        self._changed()
        self._nodes.feed.wake()

    async def run(self) -> Fault | None:
        """After a fault, or if the database fails, the run stays `running` for its next attempt."""
        keepers = [asyncio.create_task(each) for each in (self._keep_alive(), self._listen())]
        try:
            end = await self._outcome()
        finally:
            await self._nodes.release()
            for keeper in keepers:
                keeper.cancel()
        await self._fenced(self._conclude, end)
        if end.status != "running":
            log.info("run %s %s", self._run, end.status)
        return end.fault

    def _conclude(self, session: Session, end: Interrupted) -> None:
        for agent in self._nodes.agents_by_role.values():
            if agent.unrestored:
                queue.warn(
                    session, self._run, f"{agent.hello.name} is not restored: {agent.unrestored}"
                )
        if end.status == "running":
            recovery.blame(session, self._run, self._blamed)
        else:
            is_one_machine = self._open_air is not None
            conclusion.conclude(
                session, self._run, end.status, end.error, self._blamed, is_one_machine
            )

    async def _outcome(self) -> Interrupted:
        try:
            return Interrupted(*await self._all_trials())
        except Interrupted as interruption:
            return interruption
        except HoplabError as error:
            return Interrupted("failed", str(error))
        except (*OUTAGE, LeadershipLost):
            raise
        except Exception as error:
            log.exception("run %s failed", self._run)
            why = f"a fault in the controller, detailed in its log: {error!r}"
            return Interrupted("failed", why[:500])

    async def _all_trials(self) -> tuple[Status, str | None]:
        experiment = await self._fenced(queue.begin, self._run, self._keys.authority_key)
        self.hold.mode = await self._database(queue.hold_of, self._run)
        if self.hold.mode == "up":
            await self._stand(experiment)
        assert experiment.seed is not None
        outcomes: dict[int, tuple[Status, str | None]] = {}
        figures = RunFigures(experiment, {})

        def count(index: int, outcome: Outcome) -> None:
            outcomes[index] = outcome.status, outcome.error
            if experiment.until:
                figures.add(index, outcome)

        def count_earlier() -> None:
            for index, outcome in trials.finished(self._database, self._run):
                count(index, outcome)

        if self._nodes.attempt.number:
            await asyncio.to_thread(count_earlier)
        order, context = list(enumerate(experiment.trials(experiment.seed))), None
        last_done = max((place for place, trial in order if trial.index in outcomes), default=-1)
        left = [(position, trial) for position, trial in order if trial.index not in outcomes]
        for (position, trial), after in zip_longest(left, left[1:]):
            blocks, within_block = divmod(position, len(experiment.points))
            may_stop = experiment.until and not within_block and position > last_done
            if may_stop and await asyncio.to_thread(figures.suffice_after, blocks):
                await self._fenced(queue.stop_early, self._run)
                break
            self._check_before_trial()
            context = context or await self._lease(experiment)
            following = after[1].point if after else None
            count(trial.index, await self._trial(experiment, context, trial, position, following))
        if (until := experiment.until) and not await asyncio.to_thread(figures.are_narrow):
            wide = f"after {experiment.most_repeats} repetitions, {queue.TOO_WIDE}"
            await self._fenced(queue.warn, self._run, f"{wide} {until.within * 100:g}%")
        return verdict(outcomes)

    def _check_before_trial(self) -> None:
        self._nodes.check()
        if self.disk and self.disk.problem():
            raise Interrupted("running", None, DISK_FULL)

    async def _stand(self, experiment: Experiment) -> NoReturn:
        """Each trial waits for its user before it measures. Only an interruption ends them."""
        context, [point] = await self._lease(experiment), experiment.points
        while True:
            self._check_before_trial()
            index = await self._fenced(queue.plan_another, self._run)
            experiment = experiment.model_copy(update={"repeat": index + 1})
            await self._trial(experiment, context, Trial(index, index, point), index, point)

    async def _lease(self, experiment: Experiment) -> RunContext:
        assert experiment.seed is not None
        hellos = {role: agent.hello for role, agent in self._nodes.agents_by_role.items()}
        virtual = any(hello.virtual for hello in hellos.values())
        needs = {} if virtual else await asyncio.to_thread(needs_of, experiment)
        bluetooth = {role for role, needed in needs.items() if Bluetooth.ability in needed}
        return RunContext(
            run=self._nodes.run,
            seed=experiment.seed,
            nodes=await self._nodes.lease(
                experiment.name, schemes_for(experiment), bluetooth, experiment.files
            ),
            certify=self._keys.certify,
            devices=experiment.devices,
            abilities={role: hello.inventory.abilities for role, hello in hellos.items()},
            virtual=virtual,
            metering=experiment.energy,
            hold=self.hold.mode,
        )

    async def _trial(
        self,
        experiment: Experiment,
        context: RunContext,
        trial: Trial,
        position: int,
        following: Point | None,
    ) -> Outcome:
        trial = await asyncio.to_thread(with_schedule, context, trial)
        clocks, now = await self._nodes.read_clocks(trial.index), int(time.time())
        plans = await asyncio.to_thread(build_plans, context, trial, now, clocks, following)
        head = await self._fenced(self._start_trial, experiment, trial, position, plans)
        live = self._nodes.feed.begin_trial(head, trial.point, plans)
        self._changed()
        virtual = {role: agent.hello.virtual for role, agent in self._nodes.agents_by_role.items()}
        station, seconds = ServiceStation(context, trial), longest_seconds(context, trial.point)
        async with self._air(context, trial, all(virtual.values())) as air:
            in_hand = TrialInHand(context, trial, live, air)
            holding = partial(self.hold.at_barrier, in_hand) if context.hold else None
            await self._nodes.perform(trial.index, plans, seconds, station, air, holding)
            self.hold.is_set_up = False
        if fault := self._nodes.reported_fault or self._nodes.dropout(on_tested_radio=False):
            await self._retry(trial, fault)

        def assess() -> Outcome:
            # From what is stored, so that the result never rests on anything that is not.
            stored = batches.stored_of(self._database, self._run, list(plans), trial.index)
            hardware = {
                role: a.hello.inventory.hardware for role, a in self._nodes.agents_by_role.items()
            }
            node_data = trial_data(experiment, plans, virtual, stored, hardware)
            outcome = judge(trial.point, node_data, *((air.tallies, air.model) if air else ()))
            self._blamed |= faulty_node(outcome, node_data)
            if self._open_air and is_saturated(outcome, node_data, len(os.sched_getaffinity(0))):
                self._fenced.transact(queue.warn, self._run, SATURATED)
            return outcome

        outcome = await asyncio.to_thread(assess)
        if not fault and (fault := self._nodes.dropout(on_tested_radio=True)):
            if outcome.status == "succeeded":
                doubt = f"in trial {trial.index}, {fault.reason}. It may have dropped out"
                await self._fenced(queue.warn, self._run, doubt)
            else:
                await self._retry(trial, fault)
        await self._fenced(self._finish_trial, experiment, trial, outcome)
        for role in {role for fault in outcome.topology.faults for role in fault.roles}:
            # A leak can name a sender that plays no role.
            if agent := self._nodes.agents_by_role.get(role):
                agent.broken_proofs += 1
        return outcome

    async def _retry(self, trial: Trial, fault: Fault) -> None:
        """Returns if the trial has no retry left. A slow node may stall in every attempt."""
        if await self._database(recovery.may_retry, self._run, trial.index):
            raise Interrupted("running", None, fault)
        kept = f"trial {trial.index} had no retry left, and was judged although"
        await self._fenced(queue.warn, self._run, f"{kept} {fault.reason}")

    def _start_trial(
        self,
        session: Session,
        experiment: Experiment,
        trial: Trial,
        position: int,
        plans: Mapping[str, Plan],
    ) -> TrialHead:
        head = trials.start(session, self._nodes.attempt, trial, position, plans)
        self._digest(session, experiment, head, Outcome(status="running"))
        return head

    def _finish_trial(
        self, session: Session, experiment: Experiment, trial: Trial, outcome: Outcome
    ) -> None:
        if head := trials.finish(session, self._run, trial.index, outcome):
            self._digest(session, experiment, head, outcome)

    def _digest(
        self, session: Session, experiment: Experiment, head: TrialHead, outcome: Outcome
    ) -> None:
        names = {role: agent.hello.name for role, agent in self._nodes.agents_by_role.items()}
        trial = TrialResult(**dict(head), **dict(outcome))
        digests.note_trial(session, self._run, experiment, trial, names)

    @contextlib.asynccontextmanager
    async def _air(
        self, context: RunContext, trial: Trial, all_virtual: bool
    ) -> AsyncIterator[TrialAir | None]:
        if not (self._open_air and all_virtual and needs_air(trial.point, context.devices)):
            yield None
            return
        names = [self._nodes.agents_by_role[role].hello.name for role in context.nodes]
        settings = air_settings(trial.point, list(context.nodes), context.devices)
        async with self._open_air(names, settings) as switch:
            steps, ticket = StepLayout(len(trial.point.measure)), f"{context.seed}:{trial.index}"
            yield TrialAir(
                switch, steps, ticket, air_model(trial.point), trial.point.converges_in_air
            )

    async def _listen(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self._nodes.silences.tick()

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(min(self._nodes.lease_seconds / 5, 3))
            self._nodes.renew()
