from collections import Counter
from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hoplab.analysis.statistics import SPREAD, count_reordered, distribution, interarrival_jitter
from hoplab.measurements.base import Column, Evidence, Flow, Summary
from hoplab.spec.units import DURATION, SECOND, SIZE, ByteCount, Nanoseconds, written
from hoplab.wire.base import U16, U32, U64, Side, Task
from hoplab.wire.results import Sample

_LONGEST_SECONDS = 12 * 3600


class RttTask(Task):
    type: Literal["rtt"] = "rtt"
    side: Side
    server: IPv4Address
    port: U16
    size: U16
    count: U32
    interval_ns: U64
    patience_ms: U32


def late_probes(probes: list[Sample], interval: int) -> list[str]:
    """A warning, if there are many."""
    late = sum(probe.detail["late_ms"] > max(interval / 10**6, 1) for probe in probes)
    warning = f"{late} probes left over an interval late; the node was busy"
    return [warning] if late > len(probes) / 20 else []


class Rtt(Flow):
    """Round-trip times of UDP probes sent on a fixed schedule."""

    type: Literal["rtt"] = "rtt"
    size: Annotated[ByteCount, SIZE.within("16", "65507")] = 64
    """Payload bytes, as in ping -s."""
    count: Annotated[int, Field(ge=1, le=100_000)] = 50
    """How many probes to send."""
    interval: Annotated[Nanoseconds, DURATION.within("100us", "1h")] = written("200ms")
    """From one probe to the next."""
    timeout: Annotated[Nanoseconds, DURATION.within("1ms", "1min")] = written("2s")
    """How long to wait for replies after the last probe."""

    task = RttTask
    traced = True
    method = (
        "Round-trip times from {from} to {to} were taken with {count} UDP probes of {size} bytes, "
        "sent {interval} apart."
    )
    figures = (
        *(f"rtt_ms.{name}" for name in SPREAD),
        *("jitter_ms", "loss", "sent", "received", "reordered", "duplicates", "corrupted", "hops"),
    )
    columns = (
        Column("RTT", "median ms", ("rtt_ms", "median"), headline=True),
        Column("RTT", "mean ms", ("rtt_ms", "mean"), headline=True),
        Column("RTT", "p99 ms", ("rtt_ms", "p99")),
        Column("Jitter", "ms", ("jitter_ms",)),
        Column("Lost", "%", ("loss",), 100),
    )

    @model_validator(mode="after")
    def _ends_in_time(self) -> Self:
        if self.expected_seconds > _LONGEST_SECONDS:
            raise ValueError("count times interval is over 12 hours. Lower one, and use repeat.")
        return self

    @property
    def datagram_size(self) -> int:
        return self.size

    @property
    def expected_seconds(self) -> float:
        return (self.count - 1) * self.interval / SECOND

    @property
    def timeout_seconds(self) -> float:
        return super().timeout_seconds + self.timeout / SECOND

    def task_for(self, side: Side, server: IPv4Address, port: int) -> Task:
        return RttTask(
            side=side,
            server=server,
            port=port,
            size=self.size,
            count=self.count,
            interval_ns=self.interval,
            patience_ms=self.timeout // 10**6,
        )

    def summarise(self, evidence: Mapping[str, Evidence]) -> Summary:
        probes = evidence[self.source].of("rtt_ms")
        replies = [probe for probe in probes if probe.value is not None]
        replies.sort(key=lambda reply: reply.detail["arrival"])
        times = [reply.value for reply in replies if reply.value is not None]
        hops = Counter(int(reply.detail["hops_out"]) for reply in replies)
        figures = {
            "sent": len(probes),
            "received": len(replies),
            "loss": (len(probes) - len(replies)) / len(probes) if probes else None,
            "reordered": count_reordered([reply.sequence for reply in replies]),
            "duplicates": evidence[self.source].facts.get("duplicates"),
            "corrupted": sum(bool(reply.detail["corrupted"]) for reply in replies),
            "hops": hops.most_common(1)[0][0] if hops else None,
            "jitter_ms": interarrival_jitter(times),
            "rtt_ms": distribution(times),
        }
        error = None if replies else "no probe came back"
        return Summary(figures, 2 * self.size * len(replies), self._doubts(probes, replies), error)

    def _doubts(self, probes: list[Sample], replies: list[Sample]) -> list[str]:
        doubts = late_probes(probes, self.interval)
        if by_agent := sum(not reply.detail["kernel_stamps"] for reply in replies):
            doubts.append(f"{by_agent} probes lack kernel timestamps and were timed by the agent")
        if corrupted := sum(bool(reply.detail["corrupted"]) for reply in replies):
            doubts.append(f"{corrupted} probes came back altered")
        if len(replies) == 1:
            doubts.append("one reply gives no jitter or standard deviation")
        return doubts
