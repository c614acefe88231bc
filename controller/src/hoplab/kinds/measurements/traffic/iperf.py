"""Flows through iperf3: its task, and what its reports mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Annotated, Literal

from pydantic import field_validator

from hoplab.kinds.measurements.base import StreamFlow
from hoplab.kinds.measurements.data import StepData
from hoplab.kinds.measurements.path import PathModel
from hoplab.kinds.measurements.traffic.facts import IntervalDetail, IperfEnd, IperfFacts, IperfSum
from hoplab.model.section import rarely
from hoplab.model.units import DURATION, SECOND, Nanoseconds, written
from hoplab.model.wire.abilities import IPERF3
from hoplab.model.wire.base import U8, U16, U32, U64, Side, Task, Wire
from hoplab.model.wire.results import Sample

_SHORTEST_INTERVAL_SECONDS = 0.05


class UdpOptions(Wire):
    rate_bps: U64
    size: U16


class IperfTcp(Wire):
    congestion: str | None
    """None: CUBIC, or else the node's default if it will not give that."""
    streams: U16
    block_bytes: U32
    """From version 3.16 on, iperf3 counts only the whole blocks that it has received."""


class IperfTask(Task):
    type: Literal["iperf"] = "iperf"
    side: Side
    server: IPv4Address
    port: U16
    seconds: U32
    udp: UdpOptions | None
    tcp: IperfTcp | None = None
    dscp: U8 = 0
    sample_ms: U32 | None = None
    exchange_ms: U32 = 0
    """How much longer than on a fast path each of iperf3's own exchanges may take."""

    facts = (IperfFacts,)
    details = (IntervalDetail,)


@dataclass(frozen=True)
class Totals:
    """Each end's own account. iperf3's combined figures mix the two, and are not used."""

    sent: IperfSum
    received: IperfSum
    """Its seconds include a round trip of iperf3's own messages."""


def _seconds(interval: Sample) -> float:
    return interval.read(IntervalDetail).get("seconds", 0)


def arrival_seconds(intervals: Sequence[Sample]) -> float:
    """From the first arrival to the last, of a steady flow. iperf3 gives only its intervals, so the
    first and the last one count for as long as their bytes take at the flow's rate."""
    busy = [each for each in intervals if each.value and _seconds(each)]
    rates = [s.value or 0 for s in busy if _seconds(s) > _SHORTEST_INTERVAL_SECONDS]
    if len(busy) < 2 or not rates:
        return 0
    first, last = busy[0], busy[-1]
    edges = (_seconds(s) * min((s.value or 0) / max(rates), 1) for s in (first, last))
    return last.time_s - first.time_s - _seconds(first) + sum(edges)


class IperfFlow(StreamFlow):
    duration: Annotated[Nanoseconds, DURATION.within("1s", "12h")] = written("5s")
    """How long to send, in whole seconds."""
    reverse: bool = rarely(False)
    """`to` sends, and `from` receives."""

    programs = frozenset({IPERF3})

    @field_validator("duration")
    @classmethod
    def _whole_seconds(cls, duration: int) -> int:
        if duration % SECOND:
            whole = duration // SECOND
            raise ValueError(f"a flow lasts whole seconds. Use {whole}s or {whole + 1}s.")
        return duration

    @property
    def ends(self) -> tuple[str, str]:
        """The sender and the receiver."""
        return (self.to, self.source) if self.reverse else (self.source, self.to)

    @property
    def expected_seconds(self) -> float:
        return self.duration / SECOND

    @property
    def udp_options(self) -> UdpOptions | None:
        return None

    def task_for(self, side: Side, server: IPv4Address, port: int) -> Task:
        seconds = self.duration // SECOND
        return IperfTask(side=side, server=server, port=port, seconds=seconds, udp=self.udp_options)

    def totals(self, step_data: Mapping[str, StepData]) -> Totals | None:
        client, server = (step_data[role].read(IperfFacts).end or IperfEnd() for role in self.ends)
        sent, received = client.sum_sent, server.sum_received
        return Totals(sent, received) if sent and received else None

    def failure(self, totals: Totals) -> str | None:
        if not totals.received.bytes:
            return "the flow moved nothing"
        # iperf3 can exit with 0 after a signal.
        if totals.received.seconds < 0.9 * self.expected_seconds:
            return (
                f"the flow ended after {totals.received.seconds:.2f} of {self.expected_seconds:g} s"
            )
        return None

    def is_hard_on_iperf3(self, path: PathModel) -> bool:
        """Its own messages cross the path, and must be neither lost nor slow beside the flow."""
        return path.is_lossy or path.changes or path.round_trip() > self.expected_seconds / 100

    def iperf3_warnings(self, sender: StepData, totals: Totals, interval: float) -> list[str]:
        warnings = []
        longest = max((_seconds(each) for each in sender.of("sent_bps")), default=0)
        if longest > interval + 0.25:
            warnings.append(f"iperf3 stalled on {self.ends[0]}, so the goodput may be too low")
        ended_late = totals.received.seconds > 1.5 * self.expected_seconds
        if ended_late or (sender.path.is_emulated and self.is_hard_on_iperf3(sender.path)):
            warnings.append(
                "iperf3's own messages crossed a slow or lossy path, which makes its goodput and "
                "CPU time less exact. `tool: agent` sends none"
            )
        return warnings
