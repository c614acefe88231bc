from collections.abc import Mapping
from typing import Literal

from hoplab.measurements.base import Column, Evidence, Summary
from hoplab.measurements.iperf import IperfFlow


class Tcp(IperfFlow):
    """One TCP stream through iperf3, as fast as it goes."""

    type: Literal["tcp"] = "tcp"

    method = (
        "TCP goodput from {from} to {to} was measured at the receiver with iperf3, for {duration}."
    )
    figures = ("throughput_bps", "seconds", "retransmits")
    columns = (Column("TCP", "Mbit/s", ("throughput_bps",), 1e-6, headline=True),)

    def summarise(self, evidence: Mapping[str, Evidence]) -> Summary:
        totals = self.totals(evidence)
        if error := self.failure(totals):
            return Summary({"throughput_bps": None}, error=error)
        figures = {
            "throughput_bps": totals.received_bytes * 8 / totals.seconds,
            "seconds": totals.seconds,
            "retransmits": totals.sent.get("retransmits"),
            "congestion_control": evidence[self.source].facts["end"].get("sender_tcp_congestion"),
        }
        return Summary(figures, totals.received_bytes)
