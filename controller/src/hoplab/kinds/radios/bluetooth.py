"""IP over Bluetooth, with one PAN link for each pair of neighbours."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from hoplab.errors import HoplabError
from hoplab.kinds.radios.base import Band, Driver, RadioKeys, RadioKind, RadioUse
from hoplab.model.wire.abilities import Ability
from hoplab.model.wire.base import Mac, Wire
from hoplab.model.wire.messages import Ready


class PanLink(Wire):
    adapter: Mac
    peer: Mac
    calls: bool
    """This end connects, and the other listens."""


class Bluetooth(RadioKind):
    name, title, label = "bluetooth", "Bluetooth PAN", "Bluetooth"
    ability = Ability("bluetooth")
    driver = Driver(
        "bluetooth",
        list[PanLink],
        [],
        own_interface=False,
        band=Band(2400, 2484),
        band_title="Bluetooth's band",
        mtu=1500,
    )

    def check(self, keys: RadioKeys) -> None:
        for key in ("channel", "width", "tx_power", "bluetooth"):
            if getattr(keys, key) not in (None, []):
                raise ValueError(f"with type bluetooth, no link uses Wi-Fi. Remove {key}.")

    def addresses(self, use: RadioUse, nodes: Mapping[str, Ready]) -> dict[tuple[str, str], str]:
        """A node with several adapters spreads its links over them."""
        chosen, links = {}, Counter[str]()
        for pair in use.pairs:
            for role, other in (pair, pair[::-1]):
                if not (own := nodes[role].adapters):
                    raise HoplabError(f"the node of role {role} has no Bluetooth adapter now")
                chosen[role, other] = own[links[role] % len(own)]
                links[role] += 1
        return chosen

    def settings(
        self, use: RadioUse, nodes: Mapping[str, Ready], run: str
    ) -> dict[str, list[PanLink]]:
        ends, links = self.addresses(use, nodes), defaultdict[str, list[PanLink]](list)
        for (own, other), adapter in ends.items():
            calls = (own, other) in use.pairs
            links[own].append(PanLink(adapter=adapter, peer=ends[other, own], calls=calls))
        return links
