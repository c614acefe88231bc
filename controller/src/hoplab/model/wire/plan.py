"""The parts of a plan that no registry decides."""

from ipaddress import IPv4Address

from hoplab.model.wire.base import U8, U16, U32, U64, Bytes, Mac, Scheme, Wire


class NewCell(Wire):
    mesh: bool
    bssid: Mac
    megahertz: U16
    founder: bool
    """The others wait until they see this node's beacons."""


class Wifi(Wire):
    cell: NewCell | None
    """None: the interface stays in its network."""
    tx_power_dbm: U8 | None


class PanLink(Wire):
    adapter: Mac
    peer: Mac
    calls: bool
    """This end connects, and the other listens."""


class Radios(Wire):
    wifi: Wifi | None
    """None if all of the node's links are Bluetooth."""
    bluetooth: list[PanLink]
    keep: bool
    """The next trial wants the same of every node."""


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
