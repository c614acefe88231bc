"""What the scheduler is told, and what it answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Literal
from uuid import UUID

from hoplab.engine.schedule.bands import MACHINE, BandClaim, is_of_another_radio
from hoplab.kinds.radios.base import Band
from hoplab.model.section import fold
from hoplab.model.wire.abilities import Ability
from hoplab.model.wire.messages import Inventory

Priority = Literal["low", "normal", "high"]
Absence = Literal["offline", "drained", "quarantined"]


@lru_cache(maxsize=2**14)
def natural_order(name: str) -> tuple[str | int, ...]:
    parts = re.split("([0-9]+)", name)
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))


def folded(labels: Mapping[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset({fold(key): fold(value) for key, value in labels.items()}.items())


@dataclass(frozen=True)
class NodeSelector:
    """What a role asks of its node. Names and labels are folded."""

    name: str | None = None
    labels: frozenset[tuple[str, str]] = frozenset()
    needs: frozenset[Ability] = frozenset()
    """Abilities."""
    bands: frozenset[Band] = frozenset()
    virtual: bool = False
    """Any virtual node stands in."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """An enrolled node."""

    id: UUID
    name: str
    labels: frozenset[tuple[str, str]]
    virtual: bool
    inventory: Inventory = field(default_factory=lambda: Inventory(hardware={}, versions={}))
    absence: Absence | None = None

    @cached_property
    def abilities(self) -> frozenset[Ability]:
        return self.inventory.abilities

    @cached_property
    def room(self) -> str:
        return MACHINE.room if self.virtual else dict(self.labels).get("room", "")

    @cached_property
    def _is_wired(self) -> bool:
        """Only if its agent says so. A phone cannot tell."""
        failures = (check.failure for check in self.inventory.checks)
        return any(failure and failure.kind == "not_wifi" for failure in failures)

    def claims(self, selector: NodeSelector) -> set[BandClaim]:
        if self.virtual:
            return {MACHINE}
        return {
            BandClaim(self.room, b)
            for b in selector.bands
            if is_of_another_radio(b) or not self._is_wired
        }


@dataclass(frozen=True, eq=False)
class Request:
    run: UUID
    roles: Mapping[str, NodeSelector]
    owner: str = ""
    priority: Priority = "normal"
    seconds: float = 0
    """How long it is expected to take."""
    overtaken: int = 0
    """By later runs, while it was its owner's oldest."""

    @property
    def cost(self) -> float:
        return self.seconds * len(self.roles)


@dataclass(frozen=True)
class Hold:
    """What a run occupies, or has been promised."""

    run: UUID
    nodes: frozenset[UUID]
    claims: frozenset[BandClaim]


@dataclass(frozen=True)
class Booking:
    node: UUID
    owner: str
    start: datetime
    end: datetime


@dataclass(frozen=True)
class FairShare:
    share: float = 1
    used: float = 0
    """Recent node-seconds."""


@dataclass(frozen=True)
class SchedulerState:
    now: datetime
    nodes: Sequence[Candidate]
    running: Sequence[Hold] = ()
    bookings: Sequence[Booking] = ()
    users: Mapping[str, FairShare] = field(default_factory=dict)
    grows: bool = False
    """The lab makes virtual nodes as runs need them."""


@dataclass
class Decision:
    start: dict[UUID, dict[str, Candidate]] = field(default_factory=dict)
    waiting: dict[UUID, str] = field(default_factory=dict)
    """What each waits for."""
    refused: dict[UUID, str] = field(default_factory=dict)
    """Why each can never start."""
    overtaken: dict[UUID, int] = field(default_factory=dict)
    """By how many more."""
