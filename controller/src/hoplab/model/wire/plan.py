"""The parts of a plan that no registry decides."""

from ipaddress import IPv4Address

from hoplab.model.wire.base import U16, U32, U64, Bytes, Scheme, Wire


class Peers(Wire):
    port: U16
    key: Bytes
    roles: list[str]
    seconds: U32
    """By then the node is back, whatever happens."""


class ClockOffset(Wire):
    """The node's clock less the controller's."""

    offset_ms: float
    within_ms: float


class Member(Wire):
    gateway: IPv4Address | None = None
    """Set for a wired host: the link address of the node that runs the protocol for it."""
    address: IPv4Address
    link_address: IPv4Address
    alias: IPv4Address | None = None
    """The interface's own address, by which a routing daemon may name it."""


class Certificate(Wire):
    run: str
    role: str
    address: IPv4Address
    scheme: Scheme
    public_key: Bytes
    not_before: U64
    not_after: U64


class Misbehaviour(Wire):
    tamper: float
    drop: float
    replay: float
    forge: float
    strip: float
    seed: U64


class DeviceCosts(Wire):
    """Nanoseconds."""

    per_frame: U64
    per_byte: U64
    per_packet: U64
    sign: U64
    verify: U64
