"""The task of a contract, a group key or a key establishment, and what each party reports."""

from ipaddress import IPv4Address
from typing import Annotated, Literal

from pydantic import Field

from hoplab.model.wire.base import U16, U32, U64, Bytes, Facts, Scheme, Signed, Task, Wire

HEADER_BYTES = 24
"""Of each datagram of a multiparty protocol."""
Order = Literal["round-robin", "rotating", "bounce-back", "almost-arbitrary", "chaotic"]
Attack = Literal["replayed_ticket", "expired_ticket", "wrong_static_key", "off_curve_point"]


class ContractOptions(Wire):
    prolongations: U16
    semi_sequential: bool
    piggyback: bool
    order: Order
    seed: U32
    breaks_off_at: U16 | None


class ContractSubject(Wire):
    type: Literal["contract"] = "contract"
    terms: ContractOptions
    scheme: Scheme
    certificate: Signed


class GroupOptions(Wire):
    group: str
    tree: bool
    leaver: U16 | None


class GroupSubject(Wire):
    type: Literal["group_key"] = "group_key"
    terms: GroupOptions


class KeyOptions(Wire):
    method: Literal["kerberos", "ecdh", "ecmqv", "ml_kem"]
    compressed: bool
    lifetime_ms: U32
    attack: Attack | None


class KeySubject(Wire):
    type: Literal["key_establishment"] = "key_establishment"
    terms: KeyOptions
    long_term_keys: Bytes
    """For Kerberos: a node's own, or at the authority those of both nodes."""


Subject = Annotated[ContractSubject | GroupSubject | KeySubject, Field(discriminator="type")]


class Peer(Wire):
    role: str
    address: IPv4Address


class MultipartyPath(Wire):
    """The slowest between two parties. It lengthens the timers that repair messages."""

    round_trip_ns: U64 = 0
    """Of a request and the full datagram that answers it."""
    datagram_ns: U64 = 0
    """How long a full datagram occupies the channel, over all hops."""
    silence_ns: U64 = 0
    """For how long a live party may go unheard, because of delay and loss."""


class Sent(Wire):
    of_class: str = Field(alias="class")
    to: U16 | None
    """None for messages to several."""
    count: U64
    bytes: U64
    tag_bytes: U64


class Turn(Wire):
    """A moment that was marked, a message received from a party, or else one sent."""

    moment: str | None = None
    sender: U16 | None = Field(None, alias="from")
    label: U32 = 0


class Record(Wire):
    sent: list[Sent]
    operations: dict[str, U64]
    computing_ns: U64
    device_ns: U64
    late_ns: U64
    marks: dict[str, U64]
    """Nanoseconds on the controller's clock."""
    digests: dict[str, str]
    holds: U16 | None
    refused: str | None
    course: list[tuple[U64, Turn]] | None = None
    """Each turn, after `computing_ns` at that time."""


class DatagramCounts(Wire):
    pieces: U64
    repairs: U64
    """Fragments that were sent again."""
    signals: U64


class MultipartyFacts(Facts):
    record: Record | None = None
    traffic: DatagramCounts | None = None
    clock_within_ms: float | None = None
    """How far the node's reckoning of the controller's clock may be off."""
    virtual: bool = False


class MultipartyTask(Task):
    type: Literal["dialogue"] = "dialogue"
    me: U16
    parties: list[Peer]
    port: U16
    costs: dict[str, U64]
    """Nanoseconds that an emulated device takes, by operation."""
    subject: Subject
    path: MultipartyPath = MultipartyPath()

    facts = (MultipartyFacts,)
