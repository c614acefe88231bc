"""What each part of the controller needs from a measurement.

Every measurement has the first four interfaces. The others are for the types that need them.
"""

import socket
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from hoplab.kinds.measurements.data import Phase, StepData, Summary, TaskContext
from hoplab.kinds.measurements.path import Load, PathModel
from hoplab.kinds.radios.section import Radio
from hoplab.model.results.figures import Figures
from hoplab.model.schedule import LinkSchedule
from hoplab.model.section import Section, fold
from hoplab.model.topology import Topology
from hoplab.model.wire.abilities import Ability
from hoplab.model.wire.base import Scheme, Task, Traffic

# Less than a full segment, and more than iperf3's and HTTP's own messages.
LEAST_TCP_PAYLOAD = 512
_LEAST_UDP_PAYLOAD = 16
_COMMON_FIGURES = ("delivered_bytes", "cost.cpu_seconds", "cost.joules")


class Scheduled(Section):
    """For the scheduler: where it runs, what the nodes need, and how long it takes."""

    @property
    @abstractmethod
    def paths(self) -> list[tuple[str, str]]:
        """The pairs of roles between which packets go. Each is proven end to end."""

    @property
    @abstractmethod
    def expected_seconds(self) -> float: ...

    @property
    def may_end_early(self) -> bool:
        """Whether `expected_seconds` is only its deadline."""
        return False

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        """What the role's node needs. With `on_path` agents forward, and else kernels do."""
        return set()

    @property
    def joins(self) -> bool:
        """Whether it runs at the same time as the measurement before."""
        return False

    @property
    def delay_seconds(self) -> float:
        return 0


class Planned(Scheduled):
    """For the planner: the agents' tasks, their traffic and their deadline."""

    task_types: ClassVar[tuple[type[Task], ...]]
    """All that `tasks` can return."""

    @abstractmethod
    def tasks(self, context: TaskContext) -> dict[str, Task]:
        """By role. Roles that only relay are left out."""

    @property
    def datagram_size(self) -> int | None:
        """None if it uses TCP."""
        return None

    def traffic(self, port: int) -> Traffic:
        udp = self.datagram_size is not None
        return Traffic(
            protocol=socket.IPPROTO_UDP if udp else socket.IPPROTO_TCP,
            port=port,
            least_payload=_LEAST_UDP_PAYLOAD if udp else LEAST_TCP_PAYLOAD,
            traced=isinstance(self, Traced),
        )

    def offered(self, path: PathModel) -> Load | None:
        """None if it never has more than a few packets under way, or runs alone."""
        return None

    def longest_seconds(self, path: PathModel) -> float:
        """Its deadline on that path."""
        return self.expected_seconds + 20


@dataclass(frozen=True)
class Traits:
    """Where the analysis must treat a type differently."""

    counts_bytes: bool = True
    """If false, `delivered_bytes` does not tell what its energy was spent on."""
    needs_topology: bool = True
    """If false, it runs even when the proof has failed."""
    is_emulated: bool = True
    """If false, an emulated medium or device does not affect its figures."""
    is_answered: bool = True
    """If false, packets cross its paths in one direction only."""
    timed_figures: tuple[str, ...] = ()
    """If only these depend on the host's speed, a slow host spoils them and not the trial."""


class Analysed(Section):
    """For the analysis: its figures, from what the nodes reported."""

    traits: ClassVar[Traits] = Traits()
    figures: ClassVar[type[Figures]]

    @abstractmethod
    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[Figures]:
        """`step_data` has every role, also after a failure."""

    def gives(self, figure: str) -> bool:
        """Whether `expect` may name the figure."""
        traced = isinstance(self, Traced) and fold(figure).startswith("breakdown.")
        return traced or fold(figure) in _COMMON_FIGURES or bool(self.figures.unit_of(fold(figure)))


class Reported(Section):
    """For a report: its methods and the axes of its plots."""

    method: ClassVar[str]
    """A sentence for the methods. `{key}` stands for the values that the key had."""
    method_extras: ClassVar[Mapping[str, tuple[Any, str]]] = {}
    """By key: its usual value, and a further sentence for a run in which it had another."""

    @property
    def described(self) -> dict[str, Any]:
        """What `method` is filled in with."""
        return self.model_dump(mode="json")

    @property
    def axes(self) -> dict[str, float]:
        """By label: its own settings that a plot may use as its x axis."""
        return {"Size (bytes)": size} if (size := getattr(self, "size", None)) is not None else {}


class Restricted(ABC):
    """It cannot run on every network."""

    @abstractmethod
    def incompatibility(self, topology: Topology, radio: Radio) -> str | None:
        """Why it cannot run on this one."""


class ChangesTopology(ABC):
    """It changes links while it runs. A trial has one of these at most, as its last."""

    @property
    @abstractmethod
    def is_dense(self) -> bool:
        """Its changes are too many or too close to prove and report each. It then has a `schedule`,
        and no `phases`."""

    @abstractmethod
    def phases(self, topology: Topology) -> list[Phase]: ...

    @abstractmethod
    def schedule(self, topology: Topology, roles: Sequence[str]) -> LinkSchedule: ...


class UsesCryptography(ABC):
    """Its task takes an emulated device's time for each operation, whatever forwards packets."""

    @abstractmethod
    def operations_of(self, role: str) -> tuple[str, tuple[str, ...]]:
        """A scheme, and the operations of it for which the role's device needs times."""

    @property
    def keys(self) -> dict[str, Scheme]:
        """By role: the certified key that it needs."""
        return {}


class Traced:
    """Its packets are probes, and each node times their way through it."""


class Replayable(ABC):
    """Its results record a choice that its settings left open, and a replay keeps that choice."""

    @abstractmethod
    def as_it_ran(self, results: Sequence[Figures], outdated: Collection[str]) -> Self:
        """`outdated` are the roles whose agents cannot be told such a choice."""
