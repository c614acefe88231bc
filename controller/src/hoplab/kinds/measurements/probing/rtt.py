from collections import Counter
from collections.abc import Mapping
from ipaddress import IPv4Address
from statistics import fmean
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hoplab.kinds.measurements.changing_links import ChangingLinkFigures
from hoplab.kinds.measurements.data import StepData, Summary
from hoplab.kinds.measurements.interfaces import Traced
from hoplab.kinds.measurements.path import timeout_used
from hoplab.kinds.measurements.probing.probes import (
    ProbeDetail,
    Probing,
    RttFacts,
    RttTask,
    by_arrival,
    late_probes,
    may_lose_all,
    still_under_way,
)
from hoplab.model.results.figures import MS, NUMBER, SHARE, Distribution, InTable
from hoplab.model.section import rarely
from hoplab.model.statistics import count_reordered, distribution, interarrival_jitter
from hoplab.model.units import DURATION, SECOND, SIZE, ByteCount, Nanoseconds, written
from hoplab.model.wire.base import Side
from hoplab.model.wire.results import Sample

_LONGEST_SECONDS = 12 * 3600
_USUAL_TIMEOUT = 2 * SECOND


class RttFigures(ChangingLinkFigures):
    rtt_ms: Annotated[
        Distribution | None,
        MS,
        InTable("RTT", "median", headline=True),
        InTable("RTT", "mean", headline=True),
        InTable("RTT", "p99"),
    ] = None
    """Round-trip times, less the time for which the far end held each probe."""
    jitter_ms: Annotated[float | None, MS, InTable("Jitter")] = None
    """RFC 3550's estimate, over round-trip times in the order of arrival."""
    loss: Annotated[float | None, SHARE, InTable("Lost")] = None
    """Probes that got no reply."""
    sent: Annotated[int | None, NUMBER] = None
    """Probes sent."""
    received: Annotated[int | None, NUMBER] = None
    """Replies received."""
    reordered: Annotated[int | None, NUMBER] = None
    """Replies that came after a later one, as in RFC 4737."""
    duplicates: Annotated[int | None, NUMBER] = None
    """Replies that came again."""
    corrupted: Annotated[int | None, NUMBER] = None
    """Replies whose content had changed."""
    hops: Annotated[int | None, NUMBER] = None
    """Hops on the way out, from the TTL with which most probes arrived."""
    stretch: Annotated[float | None, NUMBER] = None
    """Hops on the way out over the fewest possible, as a mean over the replies."""
    first_reply_ms: Annotated[float | None, MS] = None
    """From the first probe until the first reply to any. It includes a search for the route."""
    timeout: str | None = None
    """The one that applied, also if the experiment left it out."""


def _stretch(prober: StepData, replies: list[Sample], hops: list[float]) -> float | None:
    if not (prober.fewest_hops and prober.counts_hops):
        return None
    spans = ((reply.time_s, reply.time_s + (reply.value or 0) / 1000) for reply in replies)
    both = zip(hops, prober.fewest_hops(spans), strict=False)
    ratios = [taken / fewest for taken, fewest in both if fewest]
    return fmean(ratios) if ratios else None


class Rtt(Probing, Traced):
    """Round-trip times of UDP probes sent on a fixed schedule."""

    type: Literal["rtt"] = "rtt"
    size: Annotated[ByteCount, SIZE.within("16", "65507")] = 64
    """Payload bytes, as in ping -s."""
    count: Annotated[int, Field(ge=1, le=100_000)] = 50
    """How many probes to send."""
    interval: Annotated[Nanoseconds, DURATION.within("100us", "1h")] = written("200ms")
    """The time between probes."""
    timeout: Annotated[Nanoseconds, DURATION.within("1ms", "12h")] | None = rarely(None)
    """How long to wait for replies after the last probe. Default: 2s more than the path needs."""

    task_types = (RttTask,)
    method = (
        "We measured round-trip times from {from} to {to} with {count} UDP probes of {size} bytes, "
        "sent {interval} apart."
    )
    figures = RttFigures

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
    def exact_wait(self) -> bool:
        return self.timeout is not None

    def task_for(self, side: Side, server: IPv4Address, port: int) -> RttTask:
        return RttTask(
            side=side,
            server=server,
            port=port,
            size=self.size,
            count=self.count,
            interval_ns=self.interval,
            patience_ms=(self.timeout or _USUAL_TIMEOUT) // 10**6,
        )

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[RttFigures]:
        own = step_data[self.source]
        replies = by_arrival(probes := own.of("rtt_ms"))
        times = [reply.value for reply in replies if reply.value is not None]
        details = [reply.read(ProbeDetail) for reply in replies]
        hops = [each["hops_out"] for each in details]
        corrupted = len([each for each in details if each["corrupted"]])
        figures = RttFigures(
            sent=len(probes),
            received=len(replies),
            loss=(len(probes) - len(replies)) / len(probes) if probes else None,
            reordered=count_reordered([reply.sequence for reply in replies]),
            duplicates=own.read(RttFacts).duplicates,
            corrupted=corrupted,
            hops=int(Counter(hops).most_common(1)[0][0]) if hops and own.counts_hops else None,
            stretch=_stretch(own, replies, hops),
            first_reply_ms=min((1000 * r.time_s + (r.value or 0) for r in replies), default=None),
            jitter_ms=interarrival_jitter(times),
            rtt_ms=distribution(times),
            timeout=timeout_used(self.timeout, self.wait_seconds(own.path)),
        )
        warnings = self._warnings(probes, details, corrupted) + still_under_way(own, probes)
        error = None if replies or (probes and may_lose_all(own)) else "no probe came back"
        if not replies and not error:
            warnings.append("the path lost every probe, so there is no round-trip time")
        return Summary(figures, 2 * self.size * len(replies), warnings, error)

    def _warnings(
        self, probes: list[Sample], replies: list[ProbeDetail], corrupted: int
    ) -> list[str]:
        warnings = late_probes(probes, self.interval)
        if by_agent := len([reply for reply in replies if not reply["kernel_stamps"]]):
            warnings.append(f"{by_agent} probes lack kernel timestamps and were timed by the agent")
        if corrupted:
            warnings.append(f"{corrupted} probes came back altered")
        if len(replies) == 1:
            warnings.append("one reply gives no jitter or standard deviation")
        return warnings
