"""What the TCP and UDP measurements share."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal

from pydantic import field_validator

from hoplab.measurements.base import Evidence, StreamFlow
from hoplab.spec.units import DURATION, SECOND, Nanoseconds, written
from hoplab.wire.base import U16, U32, U64, Side, Task, Wire


class UdpOptions(Wire):
    rate_bps: U64
    size: U16


class IperfTask(Task):
    type: Literal["iperf"] = "iperf"
    side: Side
    server: IPv4Address
    port: U16
    seconds: U32
    udp: UdpOptions | None


@dataclass(frozen=True)
class Totals:
    """Each end's own account. iperf3's combined figures mix the two, and are not used."""

    sent: Mapping[str, Any]
    received: Mapping[str, Any]

    @property
    def received_bytes(self) -> int:
        return int(self.received.get("bytes") or 0)

    @property
    def seconds(self) -> float:
        return float(self.received.get("seconds") or 0)


class IperfFlow(StreamFlow):
    duration: Annotated[Nanoseconds, DURATION.within("1s", "12h")] = written("5s")
    """How long to send, in whole seconds."""

    task = IperfTask
    programs = frozenset({"iperf3"})

    @field_validator("duration")
    @classmethod
    def _whole_seconds(cls, duration: int) -> int:
        if duration % SECOND:
            whole = duration // SECOND
            raise ValueError(f"iperf3 counts whole seconds. Use {whole}s or {whole + 1}s.")
        return duration

    @property
    def expected_seconds(self) -> float:
        return self.duration / SECOND

    @property
    def udp_options(self) -> UdpOptions | None:
        return None

    def task_for(self, side: Side, server: IPv4Address, port: int) -> Task:
        seconds = self.duration // SECOND
        return IperfTask(side=side, server=server, port=port, seconds=seconds, udp=self.udp_options)

    def totals(self, evidence: Mapping[str, Evidence]) -> Totals:
        client, server = (evidence[role].facts.get("end") or {} for role in (self.source, self.to))
        return Totals(client.get("sum_sent") or {}, server.get("sum_received") or {})

    def failure(self, totals: Totals) -> str | None:
        if not totals.sent or not totals.received:
            return "iperf3 gave no totals; version 3.11 or later is needed"
        if not totals.received_bytes:
            return "the flow moved nothing"
        # iperf3 can exit with 0 after a signal.
        if totals.seconds < 0.9 * self.expected_seconds:
            return f"the flow ended after {totals.seconds:.2f} of {self.expected_seconds:g} s"
        return None
