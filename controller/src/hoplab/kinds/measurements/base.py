"""The base classes of measurement types."""

from abc import abstractmethod
from ipaddress import IPv4Address
from typing import Annotated, ClassVar

from pydantic import Field, ValidationInfo, field_validator

from hoplab.kinds.measurements.data import TaskContext
from hoplab.kinds.measurements.interfaces import Analysed, Planned, Reported
from hoplab.kinds.measurements.path import PathModel
from hoplab.model.section import Name, Role, rarely
from hoplab.model.units import DURATION, SECOND, Nanoseconds
from hoplab.model.wire.abilities import FILTER, FLOWS, TUN, Ability
from hoplab.model.wire.base import Side, Task


class Measurement(Planned, Analysed, Reported):
    type: str
    name: Name | None = rarely(None)
    """A label for tables and plots, by which `expect` can pick it."""


class Overlapping(Measurement):
    """One that can share its time with others."""

    alongside: bool = rarely(False)
    """Starts together with the measurement before."""
    delay: Annotated[Nanoseconds, DURATION.within("0s", "12h")] = rarely("0s")
    """Waits this long before it starts."""

    @property
    def joins(self) -> bool:
        return self.alongside

    @property
    def delay_seconds(self) -> float:
        return self.delay / SECOND


class Between(Measurement):
    """A measurement between two roles."""

    source: Role = Field(alias="from")
    """The role that starts it."""
    to: Role
    """The role that answers."""

    @field_validator("to")
    @classmethod
    def _two_roles(cls, to: str, info: ValidationInfo) -> str:
        if to == info.data.get("source"):
            raise ValueError("the same role as `from`, so nothing would cross a link.")
        return to

    @property
    def paths(self) -> list[tuple[str, str]]:
        return [(self.source, self.to)]


class Flow(Overlapping, Between):
    """Over IP, from a client to a server."""

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        server = context.addresses[self.to]
        return {
            self.source: self.fitted(self.task_for("client", server, context.port), context.path),
            self.to: self.fitted(self.task_for("server", server, context.port), context.path),
        }

    def fitted(self, task: Task, path: PathModel) -> Task:
        """The task, with the waits that the path needs."""
        return task

    @abstractmethod
    def task_for(self, side: Side, server: IPv4Address, port: int) -> Task: ...


def for_any_traffic(*, on_path: bool, relayed: bool) -> set[Ability]:
    """What an end needs for other packets than the agent's own probes."""
    return {TUN} if on_path else {FILTER} if relayed else set()


class StreamFlow(Flow):
    """Its ends need `programs` and privileges, unless their agents have flows of their own."""

    programs: ClassVar[frozenset[Ability]] = frozenset()

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        if role not in (self.source, self.to):
            return set()
        otherwise = {*self.programs, *for_any_traffic(on_path=on_path, relayed=relayed)}
        return {FLOWS | ability for ability in otherwise}
