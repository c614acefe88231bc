from typing import Annotated, Literal

from pydantic import Field

from hoplab.kinds.protocols.base import Credits, SourceSigning, SourceSigningSettings
from hoplab.kinds.protocols.settlement import scp
from hoplab.kinds.protocols.settlement.base import SettlementInput
from hoplab.model.results.packet_path import Ledger
from hoplab.model.wire.base import U32


class ScpSettings(SourceSigningSettings):
    type: Literal["scp"] = "scp"
    confirm_every: U32


class Scp(SourceSigning):
    """The Secure Charging Protocol: the source signs every l-th packet, and each hop verifies."""

    type: Literal["scp"] = "scp"
    confirm_every: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    """The destination confirms after this many packets. 0: only when a measurement has ended."""
    price: Credits = 1
    """Credits that each end pays for a confirmed packet."""

    settings = ScpSettings

    def settle(self, inputs: SettlementInput) -> Ledger:
        return scp.settle(inputs, self.price, self.reward)
