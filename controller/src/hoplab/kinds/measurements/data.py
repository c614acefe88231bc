"""What a measurement gets to plan its tasks and to work out its figures, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Any, Generic, TypeVar

from hoplab.kinds.measurements.path import PathModel
from hoplab.model.addresses import IpVersion
from hoplab.model.device import Device
from hoplab.model.results.figures import Figures
from hoplab.model.topology import Topology
from hoplab.model.wire.abilities import Ability
from hoplab.model.wire.base import Facts, Scheme, Signed, Task
from hoplab.model.wire.network import Network
from hoplab.model.wire.results import Sample

FactsType = TypeVar("FactsType", bound=Facts)
Own = TypeVar("Own", bound=Figures, covariant=True)


@dataclass(frozen=True)
class Phase:
    """The network from one change of a time line until the next."""

    at: int
    """Nanoseconds into the measurement."""
    news: str
    topology: Topology
    losses: Mapping[tuple[str, str], float]
    """By sender and receiver."""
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
    abilities: Mapping[str, frozenset[Ability]] = field(default_factory=dict)
    """By role."""
    on_path: bool = False
    """The agents pass packets on, and not the kernels."""
    signs: bool = False
    virtual: bool = False
    ip: IpVersion = 4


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
    counts_hops: bool = True
    """If false, relays did not lower the TTL."""
    fewest_hops: Callable[[Iterable[tuple[float, float]]], Iterable[int | None]] | None = None
    """That the links allowed on the measurement's path, in each span of its samples' time."""

    def read(self, model: type[FactsType]) -> FactsType:
        return model.model_validate(self.facts)

    def of(self, metric: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.metric == metric]

    def values(self, metric: str) -> list[float]:
        return [sample.value for sample in self.of(metric) if sample.value is not None]


@dataclass(frozen=True)
class Summary(Generic[Own]):
    figures: Own
    """If one could not be measured, `error` or a warning says why."""
    delivered_bytes: int = 0
    """Payload that reached an application."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
