from typing import ClassVar

from hoplab.kinds.routing.base import RoutingDaemon
from hoplab.model.wire.abilities import Ability


class Babeld(RoutingDaemon):
    name = "babeld"
    ability = Ability("babeld")
    executable = "babeld"
    wire: ClassVar = {"port": 6696}
