"""Where the time goes: histograms for each node, and a round trip hop by hop."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean

from hoplab.kinds.measurements.data import StepData
from hoplab.model.results.packet_path import Breakdown, LinkDelay, NodeDelay, PacketTiming, Times
from hoplab.model.statistics import summed
from hoplab.model.wire.counters import Counters, Histogram, Timing
from hoplab.model.wire.results import PassageDetail, Sample

_PHASES = ("queueing", "verifying", "signing", "sending")


def bucket_start(bucket: int) -> int:
    """In nanoseconds."""
    shift = max(bucket // 8 - 1, 0)
    return (bucket - 8 * shift) << shift


def times(histograms: Sequence[Histogram]) -> Times | None:
    counts = summed(dict(enumerate(histogram.counts)) for histogram in histograms)
    if not counts:
        return None
    buckets = [
        (bucket_start(b) / 1e6, bucket_start(b + 1) / 1e6, counts[b]) for b in sorted(counts)
    ]
    longest = max(histogram.max for histogram in histograms) / 1e6

    def quantile(share: float) -> float:
        so_far = zip(accumulate(count for *_, count in buckets), buckets, strict=True)
        start, end, _ = next(bucket for seen, bucket in so_far if seen >= share * counts.total())
        return min((start + end) / 2, longest)

    return Times(
        count=counts.total(),
        mean_ms=sum(histogram.sum for histogram in histograms) / counts.total() / 1e6,
        median_ms=quantile(0.5),
        p99_ms=quantile(0.99),
        max_ms=longest,
        buckets=buckets,
    )


def by_packet_type(steps: Iterable[Counters]) -> dict[str, PacketTiming]:
    kinds: dict[str, list[Timing]] = defaultdict(list)
    for step in steps:
        for kind, timing in step.timing.items():
            kinds[kind].append(timing)
    return {
        kind: PacketTiming(
            packets=sum(part.packets for part in parts),
            bytes=sum(part.bytes for part in parts),
            signature_bytes=sum(part.signature_bytes for part in parts),
            **{phase: times([getattr(part, phase) for part in parts]) for phase in _PHASES},
        )
        for kind, parts in kinds.items()
    }


def breakdown(
    out: list[str], back: list[str], step_data: Mapping[str, StepData]
) -> Breakdown | None:
    """`out` and `back` are the routes. Every difference is taken on one node's clock."""
    stops = [(role, False) for role in out] + [(role, True) for role in back]
    passages: dict[tuple[str, bool], dict[int, Sample]] = {stop: {} for stop in stops}
    for (role, is_reply), seen in passages.items():
        for sample in step_data[role].of("residence_ms"):
            if sample.read(PassageDetail)["is_reply"] == is_reply:
                seen.setdefault(sample.sequence, sample)
    if not all(passages.values()):
        return None
    replies = {s.sequence: s for s in step_data[out[0]].of("rtt_ms") if s.value is not None}
    if not (probes := set(replies).intersection(*passages.values())):
        return None

    def mean(samples: Mapping[int, Sample]) -> float:
        return fmean(samples[n].value or 0 for n in probes)

    def stay(role: str, is_reply: bool) -> NodeDelay:
        seen = passages[role, is_reply]
        total, details = mean(seen), [seen[n].read(PassageDetail) for n in probes]
        verifying = fmean(each["verifying_ms"] for each in details)
        signing = fmean(each["signing_ms"] for each in details)
        return NodeDelay(
            role=role,
            direction="back" if is_reply else "out",
            total_ms=total,
            queueing_ms=total - verifying - signing,
            verifying_ms=verifying,
            signing_ms=signing,
        )

    stays = {stop: stay(*stop) for stop in stops}

    def away(role: str) -> float:
        """From the probe's leaving to the reply's coming."""
        probe, reply = passages[role, False], passages[role, True]
        between = fmean(reply[n].time_s - probe[n].time_s for n in probes) * 1000
        return between - stays[role, False].total_ms

    def crossing(way: list[str], beyond: Iterable[str]) -> LinkDelay:
        inside = sum(each.total_ms for each in stays.values() if each.role in beyond)
        return LinkDelay(between=way, round_trip_ms=away(way[0]) - away(way[-1]) - inside)

    if back == out[::-1]:
        links = [crossing([near, far], [far]) for near, far in pairwise(out)]
    else:
        links = [crossing(out, {*out, *back} - {out[0]})]
    parts = sum(s.total_ms for s in stays.values()) + sum(link.round_trip_ms for link in links)
    rtt = mean(replies)
    return Breakdown(
        probes=len(probes),
        rtt_ms=rtt,
        nodes=list(stays.values()),
        links=links,
        to_radio_ms=rtt - stays[out[0], True].total_ms,
        ends_ms=rtt - parts,
    )
