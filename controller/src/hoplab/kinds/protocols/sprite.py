from typing import Literal

from hoplab.kinds.protocols.base import SourceSigning, SourceSigningSettings
from hoplab.kinds.protocols.settlement.base import SettlementInput
from hoplab.model.results.packet_path import Ledger


class SpriteSettings(SourceSigningSettings):
    type: Literal["sprite"] = "sprite"


class Sprite(SourceSigning):
    """SCP's signing and verifying. Nodes hand in receipts, and only the sender pays."""

    type: Literal["sprite"] = "sprite"

    settings = SpriteSettings

    def settle(self, inputs: SettlementInput) -> Ledger:
        # Imported here: checking an experiment file should not wait for NumPy.
        from hoplab.kinds.protocols.settlement import sprite

        return sprite.settle(inputs, self.reward)
