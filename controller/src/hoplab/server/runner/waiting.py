"""An interrupted run's wait for its nodes."""

import asyncio
import time
from collections.abc import Callable

from hoplab.engine.schedule.reasons import listed
from hoplab.engine.schedule.retries import Fault
from hoplab.model.units import DURATION, SECOND
from hoplab.server.agents.fleet import Agent, Fleet
from hoplab.server.store.recovery import Interruption

_TICK_SECONDS = 0.1
# An agent sends a live sample each second.
_HEARD_SECONDS = 2.5
# An agent notices a dead link after 15 s, and then redials within 5 s.
_REDIAL_SECONDS = 20
# The one-machine lab starts a virtual node again in less.
_VIRTUAL_SECONDS = 5


class Wait:
    def __init__(
        self, found: Interruption, fleet: Fleet, lease_seconds: int, changed: Callable[[], None]
    ) -> None:
        self.found, self._fleet, self._began = found, fleet, time.monotonic()
        self._waited = 0.0
        least = _HEARD_SECONDS
        if found.fault.cause == "controller":
            least = lease_seconds + _REDIAL_SECONDS
        own = max(found.recovery.wait / SECOND, least)
        self._patience = own + found.pause_seconds + found.away_seconds
        self._before_spares = found.away_seconds + min(
            _VIRTUAL_SECONDS if found.virtual else lease_seconds, own
        )
        self._watcher = asyncio.create_task(self._watch(changed))

    def close(self) -> None:
        self._watcher.cancel()

    async def _watch(self, changed: Callable[[], None]) -> None:
        last = None
        while True:
            if last != (last := (self.absent, self.is_pausing, self.wants_spares, self.is_over)):
                changed()
            before = time.monotonic()
            await asyncio.sleep(_TICK_SECONDS)
            # A controller that was frozen could not have heard the nodes in that time.
            self._waited += min(time.monotonic() - before, _HEARD_SECONDS / 2)

    def _agent(self, role: str) -> Agent | None:
        return self._fleet.agents.get(self.found.nodes_by_role[role])

    def _is_back(self, agent: Agent | None) -> bool:
        """A frozen node keeps its connection, so it must have been heard since."""
        since = max(self._began, time.monotonic() - _HEARD_SECONDS)
        return bool(agent and agent.online and not agent.unfit and agent.heard_at > since)

    @property
    def absent(self) -> list[str]:
        """Roles."""
        return [role for role in self.found.nodes_by_role if not self._is_back(self._agent(role))]

    @property
    def is_pausing(self) -> bool:
        return self._waited < self.found.pause_seconds

    @property
    def wants_spares(self) -> bool:
        """Not at once, since a node that soon comes back keeps the trials comparable."""
        is_allowed = self.found.recovery.spare or self.found.virtual
        return is_allowed and self._waited >= self._before_spares

    @property
    def is_noticeable(self) -> bool:
        """Before, a node may be well and only not heard yet."""
        return self._waited >= _HEARD_SECONDS / 2

    @property
    def is_over(self) -> bool:
        return self._waited >= self._patience

    def _described(self, role: str) -> str:
        agent = self._agent(role)
        unfit = f", which is quarantined: {agent.unfit}" if agent and agent.unfit else ""
        return f"{self.found.names[role]} (role {role}{unfit})"

    @property
    def waiting_for(self) -> str:
        or_spare = ", or for a spare node" * self.found.recovery.spare
        return f"{listed(map(self._described, self.absent))} to come back{or_spare}"

    @property
    def failure(self) -> Fault:
        """Of a wait that is over."""
        absent, recovery = self.absent, self.found.recovery
        why = f"{self.found.fault.reason}, and {listed(map(self._described, absent))} did not "
        why += f"come back within {DURATION.format(recovery.wait)}"
        why += "; no spare node was free" * recovery.spare
        is_alone = len(absent) == 1 < len(self.found.nodes_by_role)
        return Fault("node", why, absent[0] if is_alone else None)
