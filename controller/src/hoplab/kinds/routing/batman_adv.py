from typing import ClassVar

from hoplab.kinds.routing.base import RoutingDaemon, RoutingKeys
from hoplab.model.wire.abilities import Ability


class BatmanAdv(RoutingDaemon):
    """In the kernel, at layer 2."""

    name = "batman-adv"
    ability = Ability("batman-adv")
    executable = "batctl"
    hello = "1s"
    has_ipv6 = False
    wire: ClassVar = {"ether_type": 0x4305}

    def counts_hops(self, keys: RoutingKeys) -> bool:
        return False
