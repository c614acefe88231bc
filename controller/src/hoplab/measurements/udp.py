from collections.abc import Mapping
from typing import Annotated, Literal

from hoplab.measurements.base import Column, Evidence, Summary
from hoplab.measurements.iperf import IperfFlow, UdpOptions
from hoplab.spec.units import RATE, SIZE, BitsPerSecond, ByteCount, written


class Udp(IperfFlow):
    """UDP datagrams through iperf3, at a set rate."""

    type: Literal["udp"] = "udp"
    rate: Annotated[BitsPerSecond, RATE.within("1kbit/s", "100Gbit/s")] = written("1Mbit/s")
    """Payload bits per second to offer."""
    size: Annotated[ByteCount, SIZE.within("16", "65507")] = 64
    """Payload bytes of each datagram."""

    method = (
        "iperf3 sent UDP datagrams of {size} bytes from {from} to {to}, at {rate} for {duration}."
    )
    figures = ("throughput_bps", "offered_bps", "jitter_ms", "loss", "sent", "received", "seconds")
    columns = (
        Column("UDP", "Mbit/s", ("throughput_bps",), 1e-6, headline=True),
        Column("UDP jitter", "ms", ("jitter_ms",)),
        Column("UDP lost", "%", ("loss",), 100),
    )

    @property
    def datagram_size(self) -> int:
        return self.size

    @property
    def udp_options(self) -> UdpOptions:
        return UdpOptions(rate_bps=self.rate, size=self.size)

    def summarise(self, evidence: Mapping[str, Evidence]) -> Summary:
        totals = self.totals(evidence)
        if error := self.failure(totals):
            return Summary(dict.fromkeys(("throughput_bps", "jitter_ms", "loss")), error=error)
        # iperf3's own loss counts only gaps, so a link that dies would show none.
        sent, received = totals.sent["bytes"] // self.size, totals.received_bytes // self.size
        offered = totals.sent["bytes"] * 8 / totals.sent["seconds"]
        figures = {
            "throughput_bps": totals.received_bytes * 8 / totals.seconds,
            "offered_bps": offered,
            "jitter_ms": totals.received.get("jitter_ms") if received > 1 else None,
            "loss": max(sent - received, 0) / max(sent, received),
            "sent": sent,
            "received": received,
            "seconds": totals.seconds,
        }
        warnings = []
        if abs(offered - self.rate) > 0.1 * self.rate:
            warnings.append(f"iperf3 offered {offered:,.0f} bit/s, not {RATE.format(self.rate)}")
        if received > sent:
            warnings.append("more datagrams came than were sent, so duplicates hide any loss")
        if received == 1:
            warnings.append("one datagram gives no jitter")
        return Summary(figures, totals.received_bytes, warnings)
