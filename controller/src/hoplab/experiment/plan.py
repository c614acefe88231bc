"""All that one node must do for one trial. The registries decide which tasks it can hold."""

from ipaddress import IPv4Address
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, create_model

from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.kinds.protocols import PROTOCOLS
from hoplab.kinds.radios import DRIVERS
from hoplab.model.wire.base import (
    U8,
    U16,
    U32,
    U64,
    Bytes,
    PathSettings,
    Scheme,
    Signed,
    Task,
    Traffic,
    Wire,
)
from hoplab.model.wire.messages import (
    AskTime,
    Challenge,
    Inspect,
    Lease,
    Proceed,
    Refused,
    Release,
    Renew,
    Served,
    Stored,
    Welcome,
)
from hoplab.model.wire.network import Network
from hoplab.model.wire.plan import ClockOffset, DeviceCosts, Member, Misbehaviour, Peers
from hoplab.model.wire.programs import Programs
from hoplab.model.wire.proof import ProveLinks, ProvePaths
from hoplab.model.wire.schedule import Schedule
from hoplab.model.wire.session import Close, Hold, Input, Open
from hoplab.util.registry import by_type, tagged_union

TASKS: dict[str, type[Task]] = by_type(
    [ProveLinks, ProvePaths, *(task for kind in MEASUREMENTS.values() for task in kind.task_types)]
)


class _KeptRadios(Wire):
    """Beside `keep`, it has the settings of each driver under that driver's name."""

    keep: bool
    """The next trial wants the same of every node."""


if TYPE_CHECKING:
    Radios = _KeptRadios
    AnyTask = Task
    AnyPathSettings = PathSettings
else:
    _DRIVERS = {name: (driver.settings, driver.unused) for name, driver in DRIVERS.items()}
    Radios = create_model("Radios", __base__=_KeptRadios, __module__=__name__, **_DRIVERS)
    AnyTask = tagged_union(TASKS.values())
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
    schedule: Schedule | None = None
    observed: list[IPv4Address] | None = None
    """If set, the node reports its next hops to these link addresses."""
    hold: Hold | None = None

    @property
    def traffic_address(self) -> IPv4Address:
        return self.path.address if self.path else self.network.address

    @property
    def secret(self) -> bytes:
        return self.path.secret if self.path else b""


class Execute(Wire):
    type: Literal["execute"] = "execute"
    plan: Plan


FromController = Annotated[
    Challenge
    | Welcome
    | Refused
    | Lease
    | AskTime
    | Inspect
    | Renew
    | Execute
    | Proceed
    | Served
    | Stored
    | Open
    | Input
    | Close
    | Release,
    Field(discriminator="type"),
]
