"""What the TCP and UDP measurements share: keys, the choice of tool, and the agent's flows."""

import builtins
from abc import abstractmethod
from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from hoplab.errors import HoplabError
from hoplab.kinds.measurements.base import for_any_traffic
from hoplab.kinds.measurements.changing_links import Interruptible, outages
from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.path import SEGMENT, PathModel, milliseconds
from hoplab.kinds.measurements.traffic.congestion import TcpOptions
from hoplab.kinds.measurements.traffic.facts import IntervalDetail, TcpFacts, UdpFacts
from hoplab.kinds.measurements.traffic.figures import TimedFlowFigures
from hoplab.kinds.measurements.traffic.iperf import (
    IperfFlow,
    IperfTask,
    IperfTcp,
    Totals,
    UdpOptions,
)
from hoplab.model.section import one_of, rarely
from hoplab.model.units import DURATION, SECOND, Nanoseconds
from hoplab.model.wire.abilities import FLOWS, TUN, Ability
from hoplab.model.wire.base import U8, U16, U32, Side, Task, Wire

Tool = Literal["agent", "iperf3"]
CUT_SHORT = "packets were still arriving at its deadline, and count as lost"
# For nodes that start a little apart, and for paths that nobody described.
_LEAST_WAIT_SECONDS = 1
_UNKNOWN_PATH_SECONDS = 120
_MOST_SAMPLES = 100_000
_IPERF3_INTERVALS = range(SECOND // 10, 60 * SECOND + 1)
# It opens and closes a flow with this many round trips.
_IPERF3_EXCHANGES = 8


class UdpTransport(UdpOptions):
    type: Literal["udp"] = "udp"


class TcpTransport(Wire):
    type: Literal["tcp"] = "tcp"
    streams: U16
    connect_ms: U32
    """If no connection has opened by then, the flow has moved nothing."""
    connection: TcpOptions


class FlowTask(Task):
    """The client sends, and the server receives."""

    type: Literal["flow"] = "flow"
    side: Side
    server: IPv4Address
    port: U16
    duration_ms: U32
    sample_ms: U32
    dscp: U8
    drain_ms: U32
    """For how long packets may be under way after the sender has stopped."""
    quiet_ms: U32
    """After its last packet, a flow that is silent for this long is over."""
    transport: Annotated[UdpTransport | TcpTransport, Field(discriminator="type")]

    facts = (UdpFacts, TcpFacts)
    details = (IntervalDetail,)


class TimedFlow(IperfFlow, Interruptible):
    tool: Annotated[Tool, one_of("agent", "iperf3", what="tool")] | None = rarely(None)
    """What sends the flow. Default: the agent for UDP, and iperf3 for TCP where it is exact."""
    dscp: Annotated[int, Field(ge=0, le=63)] = rarely(0)
    """The code point in its packets' IP headers."""
    sample_interval: Annotated[Nanoseconds, DURATION.within("10ms", "1h")] | None = rarely(None)
    """The time between samples of the goodput. Default: 1s."""

    task_types = (IperfTask, FlowTask)
    figures: ClassVar[builtins.type[TimedFlowFigures]]

    @model_validator(mode="after")
    def _can_be_sampled(self) -> Self:
        if self.duration > _MOST_SAMPLES * self._interval:
            raise ValueError(f"that is over {_MOST_SAMPLES:,} samples. Raise sample_interval.")
        if self.tool == "iperf3" and self._interval not in _IPERF3_INTERVALS:
            raise ValueError("iperf3 takes a sample_interval of 100ms to 1min. Use tool: agent.")
        return self

    @property
    def _interval(self) -> int:
        return self.sample_interval or SECOND

    @property
    def has_new_keys(self) -> bool:
        """An agent from before its own flows would ignore them."""
        return bool(self.tool == "agent" or self.dscp or self.sample_interval)

    @property
    def described(self) -> dict[str, Any]:
        ends = dict(zip(("sender", "receiver"), self.ends, strict=True))
        return super().described | ends | {"dscp": self.dscp}

    @abstractmethod
    def transport(self, path: PathModel) -> UdpTransport | TcpTransport: ...

    def prefers_iperf3(self, context: TaskContext) -> bool:
        return False

    def iperf3_tcp(self, context: TaskContext) -> IperfTcp | None:
        return None

    @abstractmethod
    def summarise_iperf3(
        self, step_data: Mapping[str, StepData], totals: Totals
    ) -> Summary[TimedFlowFigures]: ...

    @abstractmethod
    def summarise_own(
        self, sender: StepData, receiver: StepData
    ) -> Summary[TimedFlowFigures] | None:
        """None if an end did not report."""

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        if role not in self.ends:
            return set()
        needed = super().abilities(role, on_path=on_path, relayed=relayed)
        if self.tool == "iperf3":
            needed = {*self.programs, *for_any_traffic(on_path=on_path, relayed=relayed)}
        return needed | {FLOWS} if self.has_new_keys else needed

    def tool_at(self, context: TaskContext) -> Tool:
        """Each end can use some tool, or the scheduler would not have chosen it."""
        able = {role: context.abilities.get(role, frozenset()) for role in self.ends}
        outdated = [role for role in self.ends if FLOWS not in able[role]]
        needed = self.programs | ({TUN} if context.on_path else set())
        unfit = [role for role in self.ends if role not in outdated and not needed <= able[role]]
        if self.tool:
            return self.tool
        if outdated and unfit:
            raise HoplabError(
                f"role {unfit[0]} cannot use iperf3 for {self.type} here, and the agent of role "
                f"{outdated[0]} has no flows of its own. Upgrade that agent"
            )
        suits = not unfit and self._interval in _IPERF3_INTERVALS and self.prefers_iperf3(context)
        return "iperf3" if outdated or suits else "agent"

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        server, path = context.addresses[self.ends[1]], context.path
        sample_ms, tool = self._interval // 10**6, self.tool_at(context)

        def task(side: Side) -> Task:
            if tool == "iperf3":
                more = {"tcp": self.iperf3_tcp(context), "dscp": self.dscp, "sample_ms": sample_ms}
                more["exchange_ms"] = milliseconds(self._exchange_seconds(path))
                return self.task_for(side, server, context.port).model_copy(update=more)
            gap = path.channel_seconds(self.datagram_size or SEGMENT)
            return FlowTask(
                side=side,
                server=server,
                port=context.port,
                duration_ms=self.duration // 10**6,
                sample_ms=sample_ms,
                dscp=self.dscp,
                drain_ms=milliseconds(self._drain_seconds(path)),
                quiet_ms=milliseconds(_LEAST_WAIT_SECONDS + 2 * gap),
                transport=self.transport(path),
            )

        return {self.ends[0]: task("client"), self.ends[1]: task("server")}

    def _drain_seconds(self, path: PathModel) -> float:
        return _LEAST_WAIT_SECONDS + path.one_way(self.datagram_size or SEGMENT) + path.backlog

    def _exchange_seconds(self, path: PathModel) -> float:
        tries = path.tries(path.delivery(0) ** 2, most=8)
        return (path.round_trip() + path.backlog + (tries > 1)) * tries

    def longest_seconds(self, path: PathModel) -> float:
        connecting = getattr(self.transport(path), "connect_ms", 0) / 1000
        own = connecting + 2 * self._drain_seconds(path) + _UNKNOWN_PATH_SECONDS
        by_iperf3 = _IPERF3_EXCHANGES * self._exchange_seconds(path) * (self.tool != "agent")
        return super().longest_seconds(path) + max(own, by_iperf3)

    def silences(self, receiver: StepData, began: float, shortest: float) -> list[float]:
        """Runs of the receiver's samples in which nothing came, while the flow was being sent."""
        stretches, time = [], 0.0
        for sample in sorted(receiver.of("received_bps"), key=lambda sample: sample.sequence):
            start, time = time, time + sample.read(IntervalDetail).get("seconds", 0)
            if (seconds := min(time, began + self.expected_seconds) - max(start, began)) > 0:
                stretches.append((bool(sample.value), seconds))
        return outages(stretches, max(shortest, self._interval / SECOND))

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[TimedFlowFigures]:
        sender, receiver = (step_data[role] for role in self.ends)
        tool = "agent" if isinstance(sender.task, FlowTask) else "iperf3"
        columns = dict.fromkeys(column.figure for column in self.figures.columns([]))
        unknown = self.figures.model_validate(columns | {"tool": tool})
        if tool == "iperf3":
            if not (totals := self.totals(step_data)):
                error = "iperf3 gave no totals; version 3.11 or later is needed"
                return Summary(unknown, error=error)
            if failure := self.failure(totals):
                return Summary(unknown, error=failure)
            found = self.summarise_iperf3(step_data, totals)
            warnings = self.iperf3_warnings(sender, totals, self._interval / SECOND)
        elif own := self.summarise_own(sender, receiver):
            found, warnings = own, []
            if not found.delivered_bytes and not sender.path.may_lose_all:
                return Summary(unknown, error="the flow moved nothing")
        else:
            return Summary(unknown, error="an end of the flow did not report")
        if self.dscp and sender.on_path:
            warnings.append("the agents wrap each packet in another, so radios did not see dscp")
        found.figures.tool = tool
        return Summary(found.figures, found.delivered_bytes, found.warnings + warnings)


def window(path: PathModel, sending: float, arriving: float, since_first_sent: float) -> float:
    """The seconds over which a flow's bytes count: its sending time, or its time of arriving.

    `arriving` includes the time of the first packet on one hop. On a shared channel that packet
    also waited for others that were then part of the way. An emulated path's delay is known, so
    there all the time that is not delay counts.
    """
    is_own_time = path.is_emulated and not (path.is_shared or path.per_frame or path.per_byte)
    longest_delay = sum(hop.delay + hop.jitter for hop in path.hops)
    return max(sending, arriving, since_first_sent - longest_delay if is_own_time else 0)


def too_short(
    path: PathModel, packets: float, size: int, sending: float, seconds: float
) -> list[str]:
    """A warning where a flow that filled its path was too short to show the path's lasting rate."""
    is_exact = path.is_emulated and not path.is_shared
    if not is_exact and seconds > 1.05 * sending and 0 < packets < 10 * (len(path.hops) - 1):
        return [f"only {packets:.0f} packets came through full queues, so the goodput is rough"]
    # Until the first packet arrives, the first hops have the channel to themselves.
    head_start = sum(hop.delay for hop in path.hops[1:]) if path.is_emulated else 0
    if head_start > 0.02 * seconds and packets * path.channel_seconds(size) > 1.02 * seconds:
        share = f"up to {head_start / seconds:.0%} above what the channel could keep up"
        return [f"the flow was short beside its path's delay, so the goodput may be {share}"]
    return []
