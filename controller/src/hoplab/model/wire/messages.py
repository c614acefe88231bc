"""The messages on an agent's WebSocket, one JSON document per text frame."""

import re
from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, Literal, cast

from pydantic import Field
from typing_extensions import TypedDict

from hoplab.model.wire.abilities import FILTER, FLOWS, IPERF3, IPERF3_UDP, TUN, Ability
from hoplab.model.wire.base import U16, U32, U64, Bytes, Mac, Scheme, Signed, Wire
from hoplab.model.wire.failures import Failure, FailureKind
from hoplab.model.wire.programs import LogLine
from hoplab.model.wire.results import StepReport, Usage
from hoplab.model.wire.routing import NextHop
from hoplab.model.wire.sensed import MeterFacts
from hoplab.model.wire.session import Output

LEASE_SECONDS = 30


class Check(Wire):
    """One thing that a node can do, or cannot."""

    ability: str
    found: bool
    detail: str
    fix: str | None = None
    kind: FailureKind | None = None
    """Why it was not found."""

    @property
    def failure(self) -> Failure | None:
        return None if self.found else Failure.of(self.kind, self.detail, "not_wifi")


def iperf3_udp_flaw(version: str) -> str | None:
    """Why the iperf3 that prints this version cannot measure UDP."""
    if not (found := re.match(r"iperf (\d+)\.(\d+)", version)):
        return None
    if (number := (int(found[1]), int(found[2]))) < (3, 11):
        return f"iperf3 {found[1]}.{found[2]} does not give the receiver's totals for UDP"
    is_busy = number in ((3, 16), (3, 17))
    return f"iperf3 3.{number[1]} keeps a core busy for a whole UDP flow" if is_busy else None


class Inventory(Wire):
    hardware: dict[str, str]
    versions: dict[str, str]
    checks: list[Check] = []

    @property
    def abilities(self) -> frozenset[Ability]:
        # An agent that makes no checks is one that runs only as root.
        found = (Ability(check.ability) for check in self.checks if check.found)
        able = frozenset(found if self.checks else (FILTER, TUN, IPERF3))
        # An agent from before its own flows does not look at iperf3's version itself.
        unchecked = IPERF3 in able and FLOWS not in able
        fits_udp = unchecked and not iperf3_udp_flaw(self.versions.get("iperf3", ""))
        return able | {IPERF3_UDP} if fits_udp else able


class Link(Wire):
    interface: str
    mac: Mac
    mtu: U16
    address: IPv4Address | None = None
    """On the network that the interface is already in."""
    manages: bool = False
    """The controller is reached through this interface."""


class PacketKey(Wire):
    scheme: Scheme
    public_key: Bytes


class Barrier(Wire):
    run: str
    trial: U32
    barrier: U32
    failed_step: Annotated[int, Field(ge=-1, lt=2**16)] | None
    """The first step that failed; -1 is the set-up before the steps."""


class Challenge(Wire):
    type: Literal["challenge"] = "challenge"
    protocols: list[U32]
    nonce: Bytes


class Hello(Wire):
    type: Literal["hello"] = "hello"
    protocol: U32
    name: str
    public_key: Bytes
    signature: Bytes
    """Of the challenge's nonce."""
    token: str | None
    """Needed only while the key is unknown."""
    instance: str
    """Differs at each start of the agent."""
    labels: dict[str, str]
    virtual: bool
    inventory: Inventory
    unfit: str | None = None
    """As in the message `unfit`."""


class Welcome(Wire):
    type: Literal["welcome"] = "welcome"
    authority: Bytes
    """The Ed25519 key that signs certificates."""


class Refused(Wire):
    type: Literal["refused"] = "refused"
    reason: str


class Lease(Wire):
    type: Literal["lease"] = "lease"
    run: str
    seconds: U32
    schemes: list[Scheme]
    """The node makes a key for each."""
    bluetooth: bool = False
    """The node names its adapters."""
    files: dict[str, Bytes] = {}
    """For users' programs, by path."""


class Ready(Wire):
    type: Literal["ready"] = "ready"
    run: str
    link: Link
    keys: list[PacketKey]
    adapters: list[Mac] = []
    meter: MeterFacts | None = None


class AskTime(Wire):
    type: Literal["ask_time"] = "ask_time"
    run: str
    number: U32


class Time(Wire):
    type: Literal["time"] = "time"
    run: str
    number: U32
    seconds: float
    """Since 1970."""


class Renew(Wire):
    type: Literal["renew"] = "renew"
    run: str
    watched: bool = False
    """Somebody watches the run, so the node sends news."""


class Reached(Barrier):
    type: Literal["reached"] = "reached"


class Proceed(Barrier):
    type: Literal["proceed"] = "proceed"
    at_s: float | None = None
    """When the step is to begin, since 1970. Only for nodes that share its clock."""


class Visit(Wire):
    """A request to the service station. It is repeated, with its number, until it is served."""

    type: Literal["visit"] = "visit"
    run: str
    trial: U32
    number: U32
    exchange: U64
    buy: U64
    renew: bool


class Served(Wire):
    type: Literal["served"] = "served"
    run: str
    trial: U32
    number: U32
    exchanged: U64
    bought: U64
    certificate: Bytes | None
    """The controller's signature, and then the text that it signed."""


class Upload(Wire):
    type: Literal["upload"] = "upload"
    batch: Signed


class Stored(Wire):
    type: Literal["stored"] = "stored"
    signature: Bytes
    refusal: str | None


class Gauges(TypedDict, total=False):
    """The latest value of each. A flag is 0 or 1, and the three counts run since the start."""

    rtt_seconds: float
    jitter_seconds: float
    loss_ratio: float
    goodput_bits_per_second: float
    signatures_made: float
    signatures_checked: float
    packets_rejected: float
    power_watts: float
    temperature_celsius: float
    battery_ratio: float
    on_battery: float
    radios_on: float


def readings(gauges: Gauges) -> Mapping[str, float]:
    return cast(Mapping[str, float], gauges)


class Live(Wire):
    type: Literal["live"] = "live"
    totals: Usage
    gauges: Gauges
    meter: str | None = None
    """The source of `power_watts`."""


class News(Wire):
    """What has happened in a watched trial since the last such message. It is not kept."""

    type: Literal["news"] = "news"
    run: str
    trial: U32
    log: list[LogLine]
    steps: list[StepReport]
    """Of the proofs."""
    next_hops: list[NextHop] | None
    """All that are in force, if any has changed."""


class Release(Wire):
    type: Literal["release"] = "release"
    run: str


class Released(Wire):
    """The node has restored itself, whether or not it was asked to."""

    type: Literal["released"] = "released"
    run: str
    reason: str
    kind: FailureKind | None = None

    @property
    def failure(self) -> Failure:
        return Failure.of(self.kind, self.reason, "lease_lapsed", "plan_unreadable")


class Inspect(Wire):
    """A node that holds a lease ignores it."""

    type: Literal["inspect"] = "inspect"
    number: U32


class Inspection(Wire):
    """An idle node as it is now."""

    type: Literal["inspection"] = "inspection"
    number: U32
    checks: list[Check]
    state: dict[str, str]
    """What a run must leave as it was, by name."""
    driver: str | None
    """Of its interface."""
    quirks: list[str]
    """Of that driver: those that are known, and those that the agent has met since its start."""


class Unrestored(Wire):
    """Sent when it changes, and on a new connection if there is a problem."""

    type: Literal["unrestored"] = "unrestored"
    problem: str | None
    """What the node could not put back as it was. None once it has."""


class Unfit(Wire):
    """Sent when it changes."""

    type: Literal["unfit"] = "unfit"
    problem: str | None
    """Why the node cannot take a trial now, with the remedy. None once it can."""


FromAgent = Annotated[
    Hello
    | Ready
    | Time
    | Reached
    | Visit
    | Upload
    | Live
    | News
    | Output
    | Released
    | Unrestored
    | Unfit
    | Inspection,
    Field(discriminator="type"),
]
