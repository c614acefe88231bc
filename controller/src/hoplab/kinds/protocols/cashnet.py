from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from hoplab.kinds.protocols.base import Credits, OnBadSignature, SigningProtocol
from hoplab.kinds.protocols.settlement import cashnet
from hoplab.kinds.protocols.settlement.base import SettlementInput
from hoplab.model.results.packet_path import Ledger
from hoplab.model.section import Role
from hoplab.model.units import DURATION, SECOND, Nanoseconds, written
from hoplab.model.wire.base import U16, U32, U64, PathSettings

Balance = Annotated[int, Field(ge=0, le=10**15)]


class CashnetSettings(PathSettings):
    type: Literal["cashnet"] = "cashnet"
    ack_every: U16
    sign_acks: bool
    on_bad_signature: OnBadSignature
    gateway: U16 | None
    free_local: bool
    price: U32
    price_per_hop: bool
    reward: U32
    credit: U64
    refill: U64
    exchange: bool
    certificate_seconds: U32


class Cashnet(SigningProtocol):
    """CASHnet: every hop signs, nodes charge themselves, and ACKs reward the relays."""

    type: Literal["cashnet"] = "cashnet"
    ack_every: Annotated[int, Field(ge=1, le=1000)] = 1
    """PCAT: a node acknowledges this many packets at once to the relay before it."""
    sign_acks: bool = True
    """With false, the acknowledgments that reward relays go unsigned."""
    gateway: Role | None = None
    """The provider's node. It neither pays nor earns. Default: the backbone's gateway."""
    free_local: bool = False
    """Traffic that neither starts nor ends at the gateway costs and earns nothing."""
    price: Credits = 1
    """Traffic credits that each end pays for a packet."""
    price_per_hop: bool = False
    """Multiplies the price by the hops of the route."""
    credit: Balance = 10**9
    """Traffic credits that each node starts with."""
    refill: Balance = 0
    """Traffic credits that a node buys when it runs out. 0: it refuses packets instead."""
    exchange: bool = True
    """A node that runs out first turns its helper credits into traffic credits."""
    certificate_lifetime: Annotated[Nanoseconds, DURATION.within("2s", "24h")] = written("5min")
    """A node renews its certificate halfway through."""

    settings = CashnetSettings
    relays_sign = True

    @property
    def certificate_seconds(self) -> int:
        return self.certificate_lifetime // SECOND

    def behind(self, gateway: str) -> Self:
        return self.model_copy(update={"gateway": self.gateway or gateway})

    def translated(self, members: Sequence[str]) -> dict[str, Any]:
        gateway = members.index(self.gateway) if self.gateway else None
        return {"gateway": gateway, "certificate_seconds": self.certificate_seconds}

    def settle(self, inputs: SettlementInput) -> Ledger:
        return cashnet.settle(inputs, self.credit, self.gateway, free_local=self.free_local)
