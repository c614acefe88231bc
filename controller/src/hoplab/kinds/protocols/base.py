"""What the controller needs to know about a forwarding protocol."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from hoplab.kinds.protocols.settlement.base import SettlementInput
from hoplab.model.results.packet_path import Ledger
from hoplab.model.schemes import Signing
from hoplab.model.section import Section, one_of
from hoplab.model.wire.base import U32, PathSettings, Scheme

SettingsModel = type[PathSettings]
OnBadSignature = Literal["drop", "stop"]
VerifyAt = Literal["all", "relays"]
Credits = Annotated[int, Field(ge=0, le=1_000_000)]


class Protocol(Section):
    type: str

    settings: ClassVar[SettingsModel | None]
    """What the agent is told, from the fields of the same names. None: the kernel forwards."""
    relays_sign: ClassVar[bool] = False
    """Every node has a key then, starts with only its own certificate, and renews it."""

    @property
    def scheme(self) -> Scheme | None:
        return None

    @property
    def certificate_seconds(self) -> int | None:
        """None: as long as the trial."""
        return None

    def behind(self, gateway: str) -> Self:
        """As it runs in a network with that gateway."""
        return self

    def path_settings(self, members: Sequence[str]) -> PathSettings | None:
        if not self.settings:
            return None
        return self.settings.model_validate(dict(self) | self.translated(members))

    def translated(self, members: Sequence[str]) -> dict[str, Any]:
        """The settings that the agent takes in another form."""
        return {}

    def settle(self, inputs: SettlementInput) -> Ledger | None:
        return None


class PathProtocol(Protocol):
    queue: Annotated[int, Field(ge=1, le=65_536)] = 512
    """The length of a node's two queues, for its own and for relayed packets."""


class SigningProtocol(Signing, PathProtocol):
    on_bad_signature: Annotated[OnBadSignature, one_of("drop", "stop", what="reaction")] = "drop"
    """Drop the packet, or stop the flow for the rest of the measurement."""
    cores: Annotated[int, Field(ge=1, le=1024)] | None = None
    """The cores on which a node signs and verifies. Default: all, or a virtual node's share."""
    reward: Credits = 1
    """Credits that a relay earns for a packet."""

    @field_validator("signature")
    @classmethod
    def _fits_a_packet(cls, signature: str) -> str:
        if signature.startswith("slh-dsa"):
            raise ValueError("SLH-DSA is too large for packets. Use it in crypto or contract.")
        return signature


class SourceSigningSettings(PathSettings):
    sign_every: U32
    tolerance: U32
    verify_at: VerifyAt
    sign_tcp_acks: bool
    on_bad_signature: OnBadSignature


class SourceSigning(SigningProtocol):
    sign_every: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    """l: the source signs packets 0, l, 2l and so on."""
    tolerance: Annotated[int, Field(ge=0, le=1_000_000)] = 8
    """s: after l + s unsigned packets in a row, a node drops them until a signed one comes."""
    verify_at: Annotated[VerifyAt, one_of("all", "relays", what="place")] = "all"
    """With `relays`, the destination accepts packets unchecked."""
    sign_tcp_acks: bool = True
    """With false, TCP acknowledgments without payload go unsigned."""
