"""Links that change by the clock while a trial measures.

Times are milliseconds since the schedule's first step began, and nodes are places in `nodes`.
"""

from ipaddress import IPv4Address

from hoplab.model.wire.base import U16, U32, Mac, Wire


class LossChange(Wire):
    """From then on, the filter drops these shares of a sender's frames."""

    at_ms: U32
    sender: U16
    loss: float
    broadcast_loss: float


class Sampling(Wire):
    """The small broadcasts by which the proof samples the links."""

    port: U16
    first_ms: U32
    interval_ms: U32
    count: U32


class Schedule(Wire):
    step: U16
    """It runs from this step until the last measurement has ended."""
    nodes: list[tuple[IPv4Address, Mac]]
    links: list[tuple[U16, U16]]
    """At the start. Under a routing daemon, this and `changes` hold only the node's own links."""
    changes: list[tuple[U32, U16, U16]]
    """In order of time. Each turns a link on that was off, or off that was on."""
    destinations: list[U16]
    """Those to which the node keeps its static routes right."""
    losses: list[LossChange]
    sampling: Sampling


class ScheduleReport(Wire):
    steps: list[tuple[U16, U32, U32]]
    """Each step, with its start and its end."""
    until_ms: U32
    """For how long the node followed the schedule."""
    late_ms: float
    """How long after its time a change was in force, at most."""
    filter_intact: bool
    """The kernel made every change, and found the filter as the last one had left it."""
    sent: list[U32]
    """The times of the node's own probes."""
    heard: list[tuple[U16, U32, U32, U32]]
    """Probes that came through: the sender, its time there, and two times here between which it
    came."""
