"""All that one node must do for one trial."""

from ipaddress import IPv4Address
from typing import TYPE_CHECKING, Literal

from hoplab.measurements import MEASUREMENTS
from hoplab.protocols import PROTOCOLS
from hoplab.util.registry import tagged_union
from hoplab.wire.base import (
    U8,
    U16,
    U32,
    U64,
    Bytes,
    Mac,
    PathSettings,
    Scheme,
    Signed,
    Task,
    Traffic,
    Wire,
)
from hoplab.wire.network import Network
from hoplab.wire.programs import Programs


class ProveLinks(Task):
    type: Literal["prove_links"] = "prove_links"
    port: U16
    patience_ms: U32


class Target(Wire):
    address: IPv4Address
    hops: U8


class ProvePaths(Task):
    type: Literal["prove_paths"] = "prove_paths"
    port: U16
    targets: list[Target]
    patience_ms: U32


if TYPE_CHECKING:
    AnyTask = Task
    AnyPathSettings = PathSettings
else:
    _TASKS = (task for kind in MEASUREMENTS.values() for task in (kind.task, *kind.other_tasks))
    AnyTask = tagged_union([ProveLinks, ProvePaths, *_TASKS])
    AnyPathSettings = tagged_union(p.settings for p in PROTOCOLS.values() if p.settings)


class Step(Wire):
    task: AnyTask | None
    """None at a node that only relays."""
    needs: U16
    """The step is left out if one of the first `needs` steps failed on any node."""
    timeout_ms: U32
    flow: Traffic | None
    """None for a proof, whose packets are free and are left alone by cheats."""
    alongside: bool = False
    """Its task runs during the step before, and only reports in this one."""
    delay_ms: U32 = 0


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


class PacketPath(Wire):
    address: IPv4Address
    port: U16
    members: list[Member]
    protocol: AnyPathSettings
    scheme: Scheme | None
    certificates: list[Signed]
    secret: Bytes
    """Known only to this node and the provider, and only for this trial."""
    relays: U8
    """On the longest route, for which the MTU makes room."""
    queue: U32
    cores: U16 | None
    first_flow_port: U16
    last_flow_port: U16
    misbehaviour: Misbehaviour | None
    device: DeviceCosts | None
    without_tun: bool = False
    """Only the agent's own probes and flows enter the path here."""
    round_trip_ms: U32 = 0
    """Of a full packet on the slowest path, if the experiment's medium tells."""


class Plan(Wire):
    run: str
    trial: U32
    tag: U32
    """Marks this trial's probes and frames."""
    role: str
    issued_at: U64
    """The controller's clock, in seconds since 1970. A node's own may be anywhere."""
    network: Network
    path: PacketPath | None
    steps: list[Step]
    radios: Radios | None = None
    peers: Peers | None = None
    """Set if nodes keep step without the controller."""
    idle_ms: U32 = 0
    """How long a node with a meter rests before the first measurement."""
    clock: ClockOffset | None = None
    programs: Programs | None = None
    capture: U16 | None = None
    """If set, the node keeps this many bytes of each frame."""
    reassembly_s: U32 | None = None
    """Set if the trial may fragment datagrams: how long the kernel is to wait for all fragments."""

    @property
    def traffic_address(self) -> IPv4Address:
        return self.path.address if self.path else self.network.address

    @property
    def secret(self) -> bytes:
        return self.path.secret if self.path else b""
