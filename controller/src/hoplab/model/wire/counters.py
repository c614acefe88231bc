"""What the packet path counted, and what nodes hand in to the provider."""

from typing import Annotated, Literal

from pydantic import Field

from hoplab.model.wire.base import U16, U32, U64, Bytes, Wire


class SessionCounts(Wire):
    """One direction of traffic. A node is named by its place among the path's members."""

    source: U16
    destination: U16
    passed: U64
    """Sent, forwarded or delivered, as the node's place in the session has it."""
    unsent: U64


class CheatCounts(Wire):
    injected: U64
    rejected: dict[str, U64]
    delivered: U64


class Histogram(Wire):
    """Nanoseconds. Buckets 0 to 7 hold one value each; then eight divide each power of two."""

    counts: list[U64]
    sum: U64
    max: U64


class Timing(Wire):
    packets: U64
    bytes: U64
    signature_bytes: U64
    queueing: Histogram
    verifying: Histogram
    signing: Histogram
    sending: Histogram


class Counters(Wire):
    """What the packet path did with the packets of one step."""

    sessions: list[SessionCounts]
    signed: U64
    verified: U64
    signatures_made: U64
    signatures_checked: U64
    acks_sent: U64
    device_busy: U64
    """Nanoseconds of an emulated device's core."""
    device_late: U64
    """Nanoseconds by which the node fell behind that device."""
    device_late_frames: U64
    rejected: dict[str, U64]
    rejected_messages: dict[str, U64]
    dropped: dict[str, U64]
    cheats: dict[str, CheatCounts]
    timing: dict[str, Timing]


class Confirmation(Wire):
    type: Literal["confirmation"] = "confirmation"
    statement: Bytes


class Receipt(Wire):
    type: Literal["receipt"] = "receipt"
    first: Bytes
    """The identity of the window's first packet."""
    previous_hop: U16
    received: Bytes
    """One bit for each packet of the window, lowest bit first."""
    tokens: Bytes


class Wallet(Wire):
    type: Literal["wallet"] = "wallet"
    traffic_credits: U64
    helper_credits: U64
    paid: U64
    paid_packets: U64
    earned: U64
    earned_packets: U64
    bought: U64
    exchanged: U64
    visits: U32


Claim = Annotated[Confirmation | Receipt | Wallet, Field(discriminator="type")]
