from typing import ClassVar

from hoplab.kinds.routing.base import RoutingDaemon
from hoplab.model.wire.abilities import Ability


class Batmand(RoutingDaemon):
    name = "batmand"
    ability = Ability("batmand")
    executable = "batmand"
    hello = "1s"
    has_ipv6 = False
    wire: ClassVar = {"port": 4305}
