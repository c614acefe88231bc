from collections.abc import Mapping
from typing import Annotated, Literal

from hoplab.kinds.measurements.changing_links import LOST_IN_AN_OUTAGE, Course
from hoplab.kinds.measurements.data import StepData, Summary
from hoplab.kinds.measurements.interfaces import Traits
from hoplab.kinds.measurements.path import Load, PathModel
from hoplab.kinds.measurements.traffic.facts import UdpFacts
from hoplab.kinds.measurements.traffic.figures import UdpFigures
from hoplab.kinds.measurements.traffic.flow import (
    CUT_SHORT,
    TimedFlow,
    UdpTransport,
    too_short,
    window,
)
from hoplab.kinds.measurements.traffic.iperf import Totals, UdpOptions, arrival_seconds
from hoplab.model.units import RATE, SIZE, BitsPerSecond, ByteCount, written
from hoplab.model.wire.abilities import IPERF3_UDP


class Udp(TimedFlow):
    """UDP datagrams at a set rate, counted at the receiver."""

    type: Literal["udp"] = "udp"
    rate: Annotated[BitsPerSecond, RATE.within("1kbit/s", "100Gbit/s")] = written("1Mbit/s")
    """Payload bits per second to offer."""
    size: Annotated[ByteCount, SIZE.within("16", "65507")] = 64
    """Payload bytes of each datagram."""

    traits = Traits(is_answered=False)
    programs = frozenset({IPERF3_UDP})
    method = (
        "With {tool}, we sent UDP datagrams of {size} bytes from {sender} to {receiver}, at {rate} "
        "for {duration}."
    )
    method_extras = {"dscp": (0, "The datagrams were marked with DSCP {dscp}.")}
    figures = UdpFigures

    @property
    def datagram_size(self) -> int:
        return self.size

    @property
    def udp_options(self) -> UdpOptions:
        return UdpOptions(rate_bps=self.rate, size=self.size)

    def transport(self, path: PathModel) -> UdpTransport:
        return UdpTransport(rate_bps=self.rate, size=self.size)

    def offered(self, path: PathModel) -> Load:
        seconds = self.expected_seconds
        return Load(self.rate * seconds / 8 / self.size, self.size, seconds)

    def course(self, step_data: Mapping[str, StepData]) -> Course | None:
        figures, gap = self.summarise(step_data).figures, self.size * 8 / self.rate
        if not isinstance(figures, UdpFigures) or figures.loss is None:
            return None
        silences = self.silences(step_data[self.ends[1]], 0, LOST_IN_AN_OUTAGE * gap)
        return Course(0, self.expected_seconds, 1 - figures.loss, silences)

    def summarise_own(self, sender: StepData, receiver: StepData) -> Summary[UdpFigures] | None:
        sent, got = sender.read(UdpFacts).sent, receiver.read(UdpFacts).received
        if not (sent and got):
            return None
        count, offered = got.datagrams, sent.datagrams * self.size * 8 / sent.seconds
        arriving = (got.last_ns - got.first_ns + got.first_gap_ns) / 1e9
        seconds = window(sender.path, sent.seconds, arriving, got.last_ns / 1e9)
        figures = UdpFigures(
            throughput_bps=count * self.size * 8 / seconds,
            offered_bps=offered,
            jitter_ms=got.variation_ns / (count - 1) / 1e6 if count > 1 else None,
            loss=_loss(sent.datagrams, count),
            sent=sent.datagrams,
            received=count,
            seconds=seconds,
            reordered=got.reordered,
            duplicates=got.duplicates,
            corrupted=got.corrupted,
        )
        warnings = too_short(sender.path, count, self.size, sent.seconds, seconds)
        if offered < 0.97 * self.rate:
            could = f"could offer only {offered:,.0f} bit/s, not {RATE.format(self.rate)}"
            warnings.append(f"{self.ends[0]} {could}")
        if got.overflowed:
            lost = f"{got.overflowed:,} datagrams that had arrived, and they count as lost"
            warnings.append(f"{self.ends[1]} was too slow to read {lost}")
        if got.corrupted:
            warnings.append(f"{got.corrupted:,} datagrams arrived altered")
        if count < 2:
            warnings.append(f"{'one' if count else 'no'} datagram arrived, so there is no jitter")
        return Summary(figures, count * self.size, warnings + [CUT_SHORT] * got.cut_short)

    def summarise_iperf3(
        self, step_data: Mapping[str, StepData], totals: Totals
    ) -> Summary[UdpFigures]:
        # iperf3's own loss counts only gaps, so a link that dies would show none.
        sent, received = totals.sent.bytes // self.size, totals.received.bytes // self.size
        offered = totals.sent.bytes * 8 / totals.sent.seconds
        arriving = arrival_seconds(step_data[self.ends[1]].of("received_bps"))
        seconds = max(totals.sent.seconds, arriving)
        figures = UdpFigures(
            throughput_bps=totals.received.bytes * 8 / seconds,
            offered_bps=offered,
            jitter_ms=totals.received.jitter_ms if received > 1 else None,
            loss=_loss(sent, received),
            sent=sent,
            received=received,
            seconds=seconds,
        )
        warnings = []
        if abs(offered - self.rate) > 0.1 * self.rate:
            warnings.append(f"iperf3 offered {offered:,.0f} bit/s, not {RATE.format(self.rate)}")
        if received > sent:
            warnings.append("more datagrams came than were sent, so duplicates hide any loss")
        gaps = totals.received.lost_packets
        # iperf3 stops reading at its closing message, even with datagrams still in its socket.
        if gaps is not None and (last := sent - received - gaps) > 0:
            warnings.append(
                f"the last {last:,} of {sent:,} datagrams count as lost, but iperf3 may have "
                "stopped before it read them. `tool: agent` waits for them"
            )
        if received == 1:
            warnings.append("one datagram gives no jitter")
        return Summary(figures, totals.received.bytes, warnings)


def _loss(sent: int, received: int) -> float | None:
    return max(sent - received, 0) / max(sent, received) if sent or received else None
