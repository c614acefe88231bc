"""What a measurement type must provide."""

import socket
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Annotated, Any, ClassVar

from pydantic import Field, ValidationInfo, field_validator

from hoplab.kinds.measurements.path import Load, PathModel
from hoplab.kinds.radios import Radio
from hoplab.model.device import Device
from hoplab.model.section import Name, Role, Section, fold, rarely
from hoplab.model.topology import Topology
from hoplab.model.units import DURATION, SECOND, Nanoseconds
from hoplab.model.wire.base import Scheme, Side, Signed, Task, Traffic
from hoplab.model.wire.network import Network
from hoplab.model.wire.results import Sample

TaskModel = type[Task]
# Less than a full segment, and more than iperf3's and HTTP's own messages.
_LEAST_TCP_PAYLOAD = 512
_LEAST_UDP_PAYLOAD = 16
_COMMON_FIGURES = ("delivered_bytes", "cost.cpu_seconds", "cost.joules")


@dataclass(frozen=True)
class Phase:
    """The network from one change of a time line until the next."""

    at: int
    """Nanoseconds into the measurement."""
    news: str
    topology: Topology
    losses: Mapping[frozenset[str], float]
    stopped: frozenset[str]


@dataclass(frozen=True)
class TaskContext:
    """Where a measurement takes place."""

    addresses: Mapping[str, IPv4Address]
    port: int
    link_addresses: Mapping[str, IPv4Address]
    adapters: Mapping[tuple[str, str], str]
    """By role and neighbour: the role's Bluetooth address on that link."""
    devices: Mapping[str, Device]
    certify: Callable[[str, Scheme], Signed]
    """The certificate of a role's key."""
    seed: int
    phases: Sequence[tuple[Phase, Mapping[str, Network]]]
    """Each with the roles' networks."""
    proof_port: int
    """For the probes after a change."""
    path: PathModel = field(default_factory=PathModel)
    abilities: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By role."""
    on_path: bool = False
    """The agents pass packets on, and not the kernels."""
    signs: bool = False
    virtual: bool = False


@dataclass(frozen=True)
class StepData:
    """What one role reported about one step."""

    facts: Mapping[str, Any] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    link_address: str = ""
    topology: Topology | None = None
    device: Device | None = None
    """The one that it emulates, or else the one that the energy model stands for."""
    joules: float | None = None
    """Above idle, if it has a meter."""
    bit_rate: int | None = None
    """Of the experiment's medium."""
    path: PathModel = field(default_factory=PathModel)
    task: Task | None = None
    """What it was told to do."""
    on_path: bool = False
    """The agents passed packets on, and not the kernels."""

    def of(self, metric: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.metric == metric]

    def values(self, metric: str) -> list[float]:
        return [sample.value for sample in self.of(metric) if sample.value is not None]


@dataclass(frozen=True)
class Summary:
    figures: dict[str, Any]
    """A figure that could not be measured is None, and `error` or a warning says why."""
    delivered_bytes: int = 0
    """Payload that reached an application."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Column:
    title: str
    unit: str
    path: tuple[str, ...]
    """Keys that lead to the figure in the measurement's result."""
    scale: float = 1
    headline: bool = False
    """Its interval is printed."""
    needs_title: bool = False
    """The measurement's type and the unit do not say what it is."""

    @property
    def figure(self) -> str:
        return ".".join(self.path)


class Measurement(Section):
    type: str
    name: Name | None = rarely(None)
    """Stands for it in tables and plots, and in `expect`."""

    task: ClassVar[TaskModel]
    other_tasks: ClassVar[tuple[TaskModel, ...]] = ()
    """Those that it may give in place of `task`."""
    columns: ClassVar[tuple[Column, ...]]
    """Those that get intervals. The first decides when `until` stops."""
    figures: ClassVar[tuple[str, ...]]
    """All the numbers in its result."""
    method: ClassVar[str]
    """A sentence for a report's methods. `{key}` stands for the values that the key had."""
    circumstances: ClassVar[Mapping[str, str]] = {}
    """The keys of its result that say what really ran, for `method` too. Each has the value that
    stands in for a result without it."""
    counts_bytes: ClassVar[bool] = True
    """If not, `delivered_bytes` does not tell what its energy was spent on."""
    traced: ClassVar[bool] = False
    """Its packets are probes, whose way through each node is timed."""
    needs_topology: ClassVar[bool] = True
    """If not, it is taken even when the proof has failed."""
    is_emulated: ClassVar[bool] = True
    """If not, an emulated air or device has no part in its figures."""
    paces_itself: ClassVar[bool] = False
    """Its task keeps an emulated device's pace, whatever forwards its packets."""
    timed_figures: ClassVar[tuple[str, ...]] = ()
    """If only these depend on the host's pace, a host that lags spoils them and not the trial."""

    @classmethod
    def columns_in(cls, results: Iterable[Mapping[str, Any]]) -> tuple[Column, ...]:
        """With those that only its results can name."""
        return cls.columns

    @classmethod
    def figures_in(cls, result: Mapping[str, Any]) -> tuple[str, ...]:
        return cls.figures

    @classmethod
    def circumstances_in(cls, result: Mapping[str, Any]) -> dict[str, str]:
        return {key: result.get(key) or unknown for key, unknown in cls.circumstances.items()}

    @property
    def joins(self) -> bool:
        """It is taken at the same time as the one before."""
        return False

    @property
    def delay_seconds(self) -> float:
        return 0

    def phases(self, topology: Topology) -> list[Phase]:
        return []

    @property
    def axes(self) -> dict[str, float]:
        """By label: its own numbers that a plot may run along."""
        return {"Size (bytes)": size} if (size := getattr(self, "size", None)) is not None else {}

    @property
    def described(self) -> dict[str, Any]:
        """What `method` is filled in with."""
        return self.model_dump(mode="json")

    @property
    def keys(self) -> dict[str, Scheme]:
        """By role: the certified key that it needs."""
        return {}

    def operations_of(self, role: str) -> tuple[str, tuple[str, ...]]:
        """A scheme, and the operations of it that the role's device must have times for."""
        return "", ()

    def incompatibility(self, topology: Topology, radio: Radio) -> str | None:
        """Why it cannot be taken there."""
        return None

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[str]:
        """What the role's node needs for it, if the agents or else some kernel pass packets on."""
        return set()

    @property
    def datagram_size(self) -> int | None:
        """None if it uses TCP."""
        return None

    @property
    def least_packet(self) -> int:
        return self.datagram_size or _LEAST_TCP_PAYLOAD

    def gives(self, figure: str) -> bool:
        traced = self.traced and fold(figure).startswith("breakdown.")
        return traced or fold(figure) in (*self.figures, *_COMMON_FIGURES)

    def traffic(self, port: int) -> Traffic:
        udp = self.datagram_size is not None
        return Traffic(
            protocol=socket.IPPROTO_UDP if udp else socket.IPPROTO_TCP,
            port=port,
            least_payload=_LEAST_UDP_PAYLOAD if udp else _LEAST_TCP_PAYLOAD,
            traced=self.traced,
        )

    @property
    @abstractmethod
    def paths(self) -> list[tuple[str, str]]:
        """The pairs of roles between which packets go. Each is proven end to end."""

    @property
    @abstractmethod
    def expected_seconds(self) -> float: ...

    @property
    def timeout_seconds(self) -> float:
        return self.expected_seconds + 20

    def longest_seconds(self, path: PathModel) -> float:
        """Its deadline on that path."""
        return self.timeout_seconds

    def offered(self, path: PathModel) -> Load | None:
        """None if it never has more than a few packets under way, or runs alone."""
        return None

    @abstractmethod
    def tasks(self, context: TaskContext) -> dict[str, Task]:
        """By role. Roles that only relay are left out."""

    @abstractmethod
    def summarise(self, step_data: Mapping[str, StepData]) -> Summary:
        """`evidence` has every role, also after a failure."""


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


def for_any_traffic(*, on_path: bool, relayed: bool) -> set[str]:
    """What an end needs for other packets than the agent's own probes."""
    return {"tun"} if on_path else {"filter"} if relayed else set()


class StreamFlow(Flow):
    """Its ends need `programs` and privileges, unless their agents have flows of their own."""

    programs: ClassVar[frozenset[str]] = frozenset()

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[str]:
        if role not in (self.source, self.to):
            return set()
        otherwise = {*self.programs, *for_any_traffic(on_path=on_path, relayed=relayed)}
        return {f"flows or {ability}" for ability in otherwise}
