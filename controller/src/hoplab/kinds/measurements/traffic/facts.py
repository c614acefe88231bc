"""What the two ends of a flow report."""

from pydantic import ConfigDict
from typing_extensions import TypedDict

from hoplab.model.wire.base import U16, U32, U64, Facts, Wire


class IntervalDetail(TypedDict, total=False):
    """Of `sent_bps` and `received_bps`."""

    seconds: float
    bytes: float
    retransmits: float
    jitter_ms: float
    lost_packets: float


class UdpSent(Wire):
    datagrams: U64
    seconds: float


class UdpReceived(Wire):
    datagrams: U64
    duplicates: U64
    reordered: U64
    corrupted: U64
    overflowed: U32
    """They reached the node, and found its socket full."""
    first_ns: U64
    """This and the next are arrivals, since the flow's start."""
    last_ns: U64
    first_gap_ns: U64
    """From the first arrival to the second, for each datagram that was sent between them."""
    variation_ns: U64
    """The sum of RFC 3550's |D|."""
    cut_short: bool
    """The deadline came while datagrams may still have been under way."""


class UdpFacts(Facts):
    sent: UdpSent | None = None
    received: UdpReceived | None = None


class TcpSent(Wire):
    streams: U16
    """Those that opened."""
    broken: U16
    """Those that failed before the end."""
    began_s: float
    """When the first one opened, since the flow's start."""
    seconds: float
    congestion: str
    retransmits: U32 | None
    """This and the rest are unknown with the agent's own TCP."""
    least_rtt_ms: float | None
    buffer_limited_seconds: float | None


class TcpReceived(Wire):
    bytes: U64
    seconds: float
    """From the end of the first handshake to the last byte."""
    ended_s: float
    """When that byte came, since the flow's start."""
    cut_short: bool


class TcpFacts(Facts):
    sent: TcpSent | None = None
    received: TcpReceived | None = None


class IperfSum(Wire):
    model_config = ConfigDict(extra="allow")

    bytes: int = 0
    seconds: float = 0
    retransmits: int | None = None
    jitter_ms: float | None = None
    lost_packets: int | None = None
    """Only those that a later datagram showed to be missing."""


class IperfEnd(Wire):
    """The part `end` of iperf3's own report, whole."""

    model_config = ConfigDict(extra="allow")

    sum_sent: IperfSum | None = None
    sum_received: IperfSum | None = None
    sender_tcp_congestion: str | None = None


class IperfFacts(Facts):
    end: IperfEnd | None = None
    round_trip_ms: float = 0
    """The longest that the proof saw."""
