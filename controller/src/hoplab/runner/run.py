"""Takes one run through its trials."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from uuid import UUID

from sqlalchemy.exc import DBAPIError

from hoplab.analysis.result import Outcome, Status
from hoplab.analysis.summary import Figures
from hoplab.analysis.trial import judge, verdict, witnesses_of
from hoplab.errors import HoplabError
from hoplab.fleet.keys import Keys
from hoplab.plan.air import air_settings, needs_air
from hoplab.plan.build import build_plans, schemes_for
from hoplab.plan.layout import Script
from hoplab.plan.setting import Setting
from hoplab.plan.steps import longest_seconds
from hoplab.runner.air import OpenAir, TrialAir
from hoplab.runner.crew import Crew, Interrupted
from hoplab.runner.station import Station
from hoplab.schedule.needs import needs_of
from hoplab.spec.experiment import Experiment, Point, Trial
from hoplab.store import digests, queue, trials
from hoplab.store.database import Database

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        crew: Crew,
        database: Database,
        keys: Keys,
        changed: Callable[[], None],
        open_air: OpenAir | None,
    ):
        self._run, self._open_air = UUID(crew.run), open_air
        self._crew, self._database, self._keys, self._changed = crew, database, keys, changed

    async def run(self) -> None:
        keeper = asyncio.create_task(self._keep_alive())
        try:
            status, error = await self._outcome()
            await self._crew.release()
        finally:
            keeper.cancel()
        # If this fails, the heartbeat has stopped, and the run is ended as an orphan.
        await self._database(queue.finish, self._run, status, error)
        log.info("run %s %s", self._run, status)

    async def _outcome(self) -> tuple[Status, str | None]:
        try:
            return await self._all_trials()
        except Interrupted as interruption:
            return interruption.status, interruption.error
        except HoplabError as error:
            return "failed", str(error)
        except DBAPIError as error:
            return "failed", f"the database failed: {error.orig}"
        except Exception as error:
            log.exception("run %s failed", self._run)
            return "failed", f"a fault in the controller, detailed in its log: {error!r}"

    async def _all_trials(self) -> tuple[Status, str | None]:
        experiment = await self._database(queue.begin, self._run, self._keys.authority_key)
        setting = await self._lease(experiment)
        outcomes: dict[int, tuple[Status, str | None]] = {}
        figures = Figures(experiment, {})
        order = experiment.trials(setting.seed)
        for position, trial in enumerate(order):
            blocks, within_block = divmod(position, len(experiment.points))
            if not within_block and await asyncio.to_thread(figures.suffice_after, blocks):
                await self._database(queue.stop_early, self._run)
                break
            self._crew.check()
            following = order[position + 1].point if position + 1 < len(order) else None
            outcome = await self._trial(experiment, setting, trial, position, following)
            outcomes[trial.index] = outcome.status, outcome.error
            if experiment.until:
                figures.add(trial.index, outcome)
        if (until := experiment.until) and not await asyncio.to_thread(figures.are_narrow):
            wide = f"after {until.at_most} repetitions, not every interval is within"
            await self._database(queue.warn, self._run, f"{wide} {until.within * 100:g}%")
        return verdict(outcomes)

    async def _lease(self, experiment: Experiment) -> Setting:
        assert experiment.seed is not None
        hellos = {role: agent.hello for role, agent in self._crew.cast.items()}
        virtual = any(hello.virtual for hello in hellos.values())
        needs = {} if virtual else await asyncio.to_thread(needs_of, experiment)
        bluetooth = {role for role, needed in needs.items() if "bluetooth" in needed}
        return Setting(
            run=self._crew.run,
            seed=experiment.seed,
            nodes=await self._crew.lease(experiment.name, schemes_for(experiment), bluetooth),
            certify=self._keys.certify,
            devices=experiment.devices,
            abilities={role: hello.inventory.abilities for role, hello in hellos.items()},
            virtual=virtual,
            metering=experiment.energy,
        )

    async def _trial(
        self,
        experiment: Experiment,
        setting: Setting,
        trial: Trial,
        position: int,
        following: Point | None,
    ) -> Outcome:
        clocks, now = await self._crew.read_clocks(trial.index), int(time.time())
        plans = await asyncio.to_thread(build_plans, setting, trial, now, clocks, following)
        await self._database(trials.start, self._run, trial, position, plans)
        await self._database(digests.note_trial, self._run, experiment, trial.index)
        self._changed()
        virtual = {role: agent.hello.virtual for role, agent in self._crew.cast.items()}
        station, seconds = Station(setting, trial), longest_seconds(setting, trial.point)
        async with self._air(setting, trial, all(virtual.values())) as air:
            await self._crew.perform(trial.index, plans, seconds, station, air)

        # Judged from what is stored, so that the result never rests on anything that is not.
        batches = await self._database(trials.batches_by_role, self._run, trial.index)
        witnesses = witnesses_of(experiment, plans, virtual, batches)
        outcome = await asyncio.to_thread(
            judge, trial.point, witnesses, air.tallies if air else None
        )
        await self._database(trials.finish, self._run, trial.index, outcome)
        await self._database(digests.note_trial, self._run, experiment, trial.index)
        for role in {role for fault in outcome.topology.faults for role in fault.roles}:
            # A leak can name a sender that plays no role.
            if agent := self._crew.cast.get(role):
                agent.broken_proofs += 1
        return outcome

    @contextlib.asynccontextmanager
    async def _air(
        self, setting: Setting, trial: Trial, all_virtual: bool
    ) -> AsyncIterator[TrialAir | None]:
        if not (self._open_air and all_virtual and needs_air(trial.point, setting.devices)):
            yield None
            return
        names = [self._crew.cast[role].hello.name for role in setting.nodes]
        settings = air_settings(trial.point, list(setting.nodes), setting.devices)
        async with self._open_air(names, settings) as switch:
            yield TrialAir(
                switch, Script(len(trial.point.measure)), f"{setting.seed}:{trial.index}"
            )

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(min(self._crew.lease_seconds / 5, 3))
            try:
                if not await self._database(queue.heartbeat, self._run):
                    self._crew.interrupt("cancelled", None)
            except DBAPIError as error:
                log.warning("no heartbeat for run %s: %s", self._run, error.orig)
            self._crew.renew()
