"""The figures of flows. The receiver counts all of them."""

from typing import Annotated

from hoplab.kinds.measurements.changing_links import ChangingLinkFigures
from hoplab.kinds.measurements.traffic.congestion import UNRECORDED
from hoplab.model.results.figures import (
    BPS,
    BYTES,
    INDEX,
    MS,
    NUMBER,
    SECONDS,
    SHARE,
    Figures,
    InTable,
    WhatRan,
)


class FlowFigures(Figures):
    throughput_bps: Annotated[float | None, BPS] = None
    fairness: Annotated[
        float | None, INDEX, InTable("Fairness", unit="Jain", only_if_known=True)
    ] = None
    """Jain's index over the goodputs of the flows that ran together."""


class TimedFlowFigures(FlowFigures, ChangingLinkFigures):
    seconds: Annotated[float | None, SECONDS] = None
    """The longer of the sending time and the time from the first arrival to the last."""
    tool: Annotated[str | None, WhatRan("iperf3")] = None
    """`agent` or `iperf3`."""


class TcpFigures(TimedFlowFigures):
    throughput_bps: Annotated[float | None, BPS, InTable("TCP", headline=True)] = None
    """The payload that arrived, over `seconds`."""
    retransmits: Annotated[int | None, NUMBER] = None
    """Segments that were sent again."""
    congestion_control: Annotated[str | None, WhatRan(UNRECORDED)] = None
    """The sender's."""


class UdpFigures(TimedFlowFigures):
    throughput_bps: Annotated[float | None, BPS, InTable("UDP", headline=True)] = None
    """The payload that arrived, over `seconds`."""
    offered_bps: Annotated[float | None, BPS] = None
    """What the sender really sent."""
    jitter_ms: Annotated[float | None, MS, InTable("UDP jitter")] = None
    """The mean change in one-way delay from one arrival to the next."""
    loss: Annotated[float | None, SHARE, InTable("UDP lost")] = None
    """Datagrams that never arrived."""
    sent: Annotated[int | None, NUMBER] = None
    """Datagrams sent."""
    received: Annotated[int | None, NUMBER] = None
    """Datagrams received, each counted once."""
    reordered: Annotated[int | None, NUMBER] = None
    """Datagrams that came after a later one. iperf3 gives neither this nor the next two."""
    duplicates: Annotated[int | None, NUMBER] = None
    """Datagrams that came again."""
    corrupted: Annotated[int | None, NUMBER] = None
    """Datagrams whose content had changed."""


class HttpFigures(FlowFigures):
    throughput_bps: Annotated[float | None, BPS, InTable("HTTP", headline=True)] = None
    """The file's bits, over `duration_ms`."""
    duration_ms: Annotated[float | None, MS] = None
    """From the start of connecting to the last byte."""
    first_byte_ms: Annotated[float | None, MS] = None
    """From the start of connecting to the first byte."""
    corrupted_bytes: Annotated[int | None, BYTES] = None
    """Bytes that arrived changed."""
    congestion_control: Annotated[str | None, WhatRan(UNRECORDED)] = None
    """The server's."""
    timeout: str | None = None
    """The one that applied, also if the experiment left it out."""
