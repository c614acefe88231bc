from typing import ClassVar

from hoplab.kinds.routing.base import RoutingDaemon, RoutingKeys
from hoplab.model.units import SECOND
from hoplab.model.wire.abilities import Ability


class Ospf(RoutingDaemon):
    """Through BIRD."""

    name = "ospf"
    ability = Ability("ospf")
    executable = "bird"
    hello = "2s"
    wire: ClassVar = {"ip_protocol": 89}

    def check(self, keys: RoutingKeys) -> None:
        if keys.hello % SECOND:
            raise ValueError("OSPF counts hello in whole seconds.")

    def usual_seconds(self, keys: RoutingKeys) -> float:
        # A router waits 5 s between two of its LSAs.
        return 7 + 2 * keys.hello / SECOND
