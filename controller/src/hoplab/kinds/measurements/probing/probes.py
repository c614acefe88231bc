"""What the measurements that echo probes share: the task, its waits, and its warnings."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address
from typing import Literal

from typing_extensions import TypedDict

from hoplab.kinds.measurements.base import Flow
from hoplab.kinds.measurements.changing_links import (
    LOST_IN_AN_OUTAGE,
    Course,
    Interruptible,
    outages,
)
from hoplab.kinds.measurements.data import StepData
from hoplab.kinds.measurements.path import Load, PathModel, milliseconds
from hoplab.model.units import SECOND
from hoplab.model.wire.base import U16, U32, U64, Facts, Side, Task
from hoplab.model.wire.results import Sample

# The wait grows with the round trips that are seen, up to this on a path that nobody described.
_UNKNOWN_PATH_SECONDS = 120


class RttFacts(Facts):
    reflected: U64 | None = None
    """At the far end: probes that it answered."""
    duplicates: U32 | None = None
    waited_ms: float | None = None
    """For replies, after the last probe."""


class ProbeDetail(TypedDict, total=False):
    """A lost probe has only `late_ms`. A flag is 0 or 1."""

    late_ms: float
    """How long after its time it was sent."""
    arrival: float
    """Its place among the replies, from 0."""
    corrupted: float
    held_ms: float
    """By the far end."""
    hops_out: float
    hops_back: float
    kernel_stamps: float


class RttTask(Task):
    type: Literal["rtt"] = "rtt"
    side: Side
    server: IPv4Address
    port: U16
    size: U16
    count: U32
    interval_ns: U64
    patience_ms: U32
    """How long to wait for replies after the last probe."""
    adapts: bool = False
    """The wait grows with the round trips that are seen."""
    may_lose_all: bool = False
    """The experiment itself may lose every probe, so that is a result and no failure."""

    facts = (RttFacts,)
    details = (ProbeDetail,)


def late_probes(probes: list[Sample], interval: int) -> list[str]:
    """A warning, if there are many."""
    allowed_ms = max(interval / 10**6, 1)
    late = len([probe for probe in probes if probe.read(ProbeDetail)["late_ms"] > allowed_ms])
    warning = f"{late} probes left over an interval late; the node was busy"
    return [warning] if late > len(probes) / 20 else []


def by_arrival(probes: Sequence[Sample]) -> list[Sample]:
    """Those that were answered."""
    replies = (probe for probe in probes if probe.value is not None)
    return sorted(replies, key=lambda reply: reply.read(ProbeDetail)["arrival"])


def still_under_way(prober: StepData, probes: Sequence[Sample]) -> list[str]:
    """A warning, if the wait ended sooner after some lost probe than a reply can take."""
    if not isinstance(prober.task, RttTask) or all(probe.value is not None for probe in probes):
        return []
    waited = prober.read(RttFacts).waited_ms or prober.task.patience_ms
    by_path = 2000 * prober.path.delay if prober.path.is_emulated else 0
    longest = max(by_path, *(probe.value or 0 for probe in probes))
    if not any(probe.value for probe in probes) and prober.path.is_emulated:
        longest = 1000 * prober.path.round_trip(prober.task.size, prober.task.size)
    since = probes[-1].time_s + (waited - longest) / 1000
    if not (unheard := sum(probe.value is None and probe.time_s > since for probe in probes)):
        return []
    wait = f"the wait after the last probe was {waited / 1000:.3g} s"
    return [
        f"up to {unheard} replies may still have been under way, and count as lost: "
        f"{wait}, and a round trip took up to {longest / 1000:.3g} s"
    ]


def may_lose_all(prober: StepData) -> bool:
    return isinstance(prober.task, RttTask) and prober.task.may_lose_all


class Probing(Flow, Interruptible):
    @property
    def exact_wait(self) -> bool:
        """The user has said how long to wait for replies."""
        return False

    @abstractmethod
    def task_for(self, side: Side, server: IPv4Address, port: int) -> RttTask: ...

    @property
    def _probes(self) -> RttTask:
        return self.task_for("client", IPv4Address(0), 0)

    def offered(self, path: PathModel) -> Load:
        task = self._probes
        return Load(task.count, task.size, task.count * task.interval_ns / SECOND, is_echoed=True)

    def course(self, step_data: Mapping[str, StepData]) -> Course | None:
        probes = sorted(step_data[self.source].of("rtt_ms"), key=lambda probe: probe.sequence)
        if not (answered := [probe.value is not None for probe in probes]):
            return None
        interval = self._probes.interval_ns / SECOND
        lengths = outages(((each, interval) for each in answered), LOST_IN_AN_OUTAGE * interval)
        return Course(0, len(probes) * interval, sum(answered) / len(probes), lengths)

    def wait_seconds(self, path: PathModel) -> float:
        task = self._probes
        by_path = 0 if self.exact_wait else path.round_trip(task.size, task.size) + path.backlog
        return task.patience_ms / 1000 + by_path

    def longest_seconds(self, path: PathModel) -> float:
        return super().longest_seconds(path) + 2 * self.wait_seconds(path) + _UNKNOWN_PATH_SECONDS

    def fitted(self, task: Task, path: PathModel) -> Task:
        waits = {
            "patience_ms": milliseconds(self.wait_seconds(path)),
            "adapts": not self.exact_wait,
        }
        return task.model_copy(update=waits | {"may_lose_all": path.may_lose_all})
