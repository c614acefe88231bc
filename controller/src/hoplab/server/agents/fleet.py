"""The agents that this controller has met, whether or not they are connected right now."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from hoplab.errors import Refusal
from hoplab.model.wire.abilities import BATTERY, MAINS, RADIOS_OFF, RADIOS_ON
from hoplab.model.wire.base import RunAttempt, Wire
from hoplab.model.wire.messages import (
    Check,
    Hello,
    Inspect,
    Inspection,
    Inventory,
    Live,
    News,
    Reached,
    Ready,
    Refused,
    Release,
    Released,
    Time,
    Visit,
)
from hoplab.model.wire.results import Batch
from hoplab.model.wire.session import Output
from hoplab.server.store.nodes import REVOKED, UnfitInventory

Report = Ready | Time | Reached | Released | Visit | Batch | News | Output
RECENT_SECONDS = 120
_INSPECTION_SECONDS = 15
LONGEST_PROBLEM = 500

log = logging.getLogger(__name__)


@dataclass
class Assignment:
    """A node's part in a run."""

    attempt: RunAttempt
    run_name: str
    role: str
    report: Callable[[Report], None]
    open_orders: list[Wire] = field(default_factory=list)
    """Orders that still hold. They are sent again after a reconnection."""
    away: bool = False
    """It has left for the experiment's cell, so its silence is no fault."""
    recent: deque[tuple[float, Live]] = field(default_factory=lambda: deque(maxlen=RECENT_SECONDS))
    """Live samples with their time, for the console's charts."""


@lru_cache(maxsize=4096)
def _shared(check: Check) -> Check:
    """Most nodes find the same, and thousands of copies would slow the garbage collector."""
    return check


class Agent:
    def __init__(self, node: UUID, hello: Hello) -> None:
        self.node, self.key = node, str(node)
        self.hello = hello
        self.outbox: asyncio.Queue[Wire] | None = None
        self.assignment: Assignment | None = None
        self.heard_at = time.monotonic()
        self.live: list[Live] = []
        """The last two live samples."""
        self.live_count = 0
        self.broken_proofs = 0
        self.unrestored: str | None = None
        """What its node could not put back as it was."""
        self.unfit: str | None = None
        """Why its node cannot take a trial now, with the remedy. It ends with its cause."""
        self.dismissed = False
        """A virtual node that the lab has removed."""
        self._inventory: tuple[object, Inventory] | None = None
        self._inspections = 0
        self._inspecting = asyncio.Lock()
        self._inspection: asyncio.Future[Inspection] | None = None

    @property
    def silent_seconds(self) -> float:
        excused = self.dismissed or (self.assignment and self.assignment.away)
        return 0 if excused else time.monotonic() - self.heard_at

    def hear(self, sample: Live) -> None:
        self.live = [*self.live[-1:], sample]
        self.live_count += 1
        if self.assignment:
            self.assignment.recent.append((self.heard_at, sample))

    @property
    def online(self) -> bool:
        return self.outbox is not None

    @property
    def inventory(self) -> Inventory:
        """With how it is fed and whether its radios are on, which can change at any time."""
        stated, gauges = self.hello.inventory, self.live[-1].gauges if self.live else {}
        if "radios_on" not in gauges:
            return stated
        on_battery, radios_on = bool(gauges.get("on_battery")), bool(gauges["radios_on"])
        # The scheduler asks for those of all nodes every two seconds.
        if self._inventory and self._inventory[0] == (stated, on_battery, radios_on):
            return self._inventory[1]
        states = (
            (BATTERY, on_battery, "it is on mains", "unplug it"),
            (MAINS, not on_battery, "it is on battery", "plug it in"),
            (RADIOS_ON, radios_on, "no radio is on", "sudo rfkill unblock all"),
            (RADIOS_OFF, not radios_on, "a radio is on", "sudo rfkill block all"),
        )
        now = [
            _shared(Check(ability=name, found=holds, detail=why, fix=fix))
            for name, holds, why, fix in states
        ]
        found = stated.model_copy(update={"checks": [*stated.checks, *now]})
        self._inventory = (stated, on_battery, radios_on), found
        return found

    def send(self, message: Wire) -> None:
        if self.outbox:
            self.outbox.put_nowait(message)

    async def inspect(self) -> Inspection | None:
        """None if it does not answer in time, as while it still restores its node."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_INSPECTION_SECONDS), self._inspecting:
                self._inspections += 1
                self._inspection = asyncio.get_running_loop().create_future()
                self.send(Inspect(number=self._inspections))
                return await self._inspection
        return None

    def take_inspection(self, found: Inspection) -> None:
        if self._inspection and not self._inspection.done() and found.number == self._inspections:
            self._inspection.set_result(found)

    def report(self, report: Report) -> None:
        if self.assignment and str(self.assignment.attempt) == report.run:
            self.assignment.report(report)
        elif isinstance(report, Ready | Reached):
            # It holds a lease that is over, and need not wait for that to lapse.
            self.send(Release(run=report.run))

    def quit(self, reason: str) -> None:
        if self.assignment:
            self.assignment.open_orders.clear()
            self.report(Released(run=str(self.assignment.attempt), reason=reason, kind="other"))


class Fleet:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.agents: dict[UUID, Agent] = {}
        self.missing: dict[UUID, tuple[str, datetime]] = {}
        """Real nodes that have not come since the controller started, and their last visit."""
        self.departed: set[UUID] = set()
        """Since their last visit was stored."""
        # These leave the database's other threads to the API, however many agents come at once.
        self.admitting, self.storing = asyncio.Semaphore(2), asyncio.Semaphore(3)
        self._revoked: set[UUID] = set()
        self._on_change = on_change

    @property
    def online(self) -> list[Agent]:
        return [agent for agent in self.agents.values() if agent.online]

    @property
    def shown(self) -> list[Agent]:
        return [agent for agent in self.agents.values() if agent.node not in self._revoked]

    @property
    def inventories(self) -> dict[UUID, Inventory]:
        """Of those that are online."""
        return {
            agent.node: UnfitInventory(**dict(agent.inventory)) if agent.unfit else agent.inventory
            for agent in self.online
        }

    def set_unfit(self, agent: Agent, problem: str | None) -> None:
        if (problem := problem[:LONGEST_PROBLEM] if problem else None) == agent.unfit:
            return
        agent.unfit = problem
        if problem:
            log.warning("%s is quarantined: %r", agent.hello.name, problem)
        else:
            log.info("%s is fit again", agent.hello.name)
        self._on_change()

    def expel(self, node: UUID) -> None:
        self._revoked.add(node)
        self.missing.pop(node, None)
        if agent := self.agents.get(node):
            agent.send(Refused(reason=REVOKED))
            agent.outbox, agent.live = None, []
            agent.quit(REVOKED)

    def connect(self, node: UUID, hello: Hello, outbox: asyncio.Queue[Wire]) -> Agent:
        if node in self._revoked:
            raise Refusal(REVOKED)
        hello.inventory.checks[:] = map(_shared, hello.inventory.checks)
        agent = self.agents.setdefault(node, Agent(node, hello))
        if agent.hello.instance != hello.instance:
            # Two devices with one key, as after copying an SD card, would otherwise take turns.
            agent.send(Refused(reason="another agent has connected with the same key"))
            agent.quit("its agent restarted")
        agent.hello, agent.outbox, agent.live = hello, outbox, []
        agent.heard_at, agent.dismissed, agent.unrestored = time.monotonic(), False, None
        self.missing.pop(node, None)
        self.set_unfit(agent, hello.unfit)
        for order in agent.assignment.open_orders if agent.assignment else []:
            agent.send(order)
        self._on_change()
        return agent

    def disconnect(self, agent: Agent, outbox: asyncio.Queue[Wire]) -> None:
        if agent.outbox is outbox:
            agent.outbox, agent.live = None, []
            self.departed.add(agent.node)
            self._on_change()
