"""Takes one run through its trials."""

import asyncio
import logging
import time
from collections.abc import Callable
from uuid import UUID

from sqlalchemy.exc import DBAPIError

from hoplab.analysis.result import Outcome, Status
from hoplab.analysis.trial import Witness, judge, verdict
from hoplab.errors import HoplabError
from hoplab.fleet.keys import Keys
from hoplab.plan.build import Setting, build_plans, longest_seconds, schemes_for
from hoplab.runner.crew import Crew, Interrupted
from hoplab.runner.station import Station
from hoplab.spec.experiment import Trial
from hoplab.store import queue, trials
from hoplab.store.database import Database

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, crew: Crew, database: Database, keys: Keys, changed: Callable[[], None]):
        self._run = UUID(crew.run)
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
        assert experiment.seed is not None
        nodes = await self._crew.lease(experiment.name, schemes_for(experiment))
        setting = Setting(self._crew.run, experiment.seed, nodes, self._keys.certify)
        outcomes: dict[int, tuple[Status, str | None]] = {}
        for position, trial in enumerate(experiment.trials(experiment.seed)):
            self._crew.check()
            outcome = await self._trial(setting, trial, position)
            outcomes[trial.index] = outcome.status, outcome.error
        return verdict(outcomes)

    async def _trial(self, setting: Setting, trial: Trial, position: int) -> Outcome:
        plans = await asyncio.to_thread(build_plans, setting, trial, int(time.time()))
        await self._database(trials.start, self._run, trial, position, plans)
        self._changed()
        station = Station(setting, trial)
        await self._crew.perform(trial.index, plans, longest_seconds(trial.point), station)

        # Judged from what is stored, so that the result never rests on anything that is not.
        batches = await self._database(trials.batches_by_role, self._run, trial.index)
        witnesses = {
            role: Witness(
                setting.nodes[role].link.mac, agent.hello.virtual, batches[role], plans[role].secret
            )
            for role, agent in self._crew.cast.items()
        }
        outcome = await asyncio.to_thread(judge, trial.point, witnesses)
        await self._database(trials.finish, self._run, trial.index, outcome)
        return outcome

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(min(self._crew.lease_seconds / 5, 3))
            try:
                if not await self._database(queue.heartbeat, self._run):
                    self._crew.interrupt("cancelled", None)
            except DBAPIError as error:
                log.warning("no heartbeat for run %s: %s", self._run, error.orig)
            self._crew.renew()
