"""The registry of routing daemons. No I/O."""

from hoplab.kinds.routing.aodv import Aodv
from hoplab.kinds.routing.babeld import Babeld
from hoplab.kinds.routing.base import RoutingDaemon
from hoplab.kinds.routing.batman_adv import BatmanAdv
from hoplab.kinds.routing.batmand import Batmand
from hoplab.kinds.routing.ospf import Ospf
from hoplab.kinds.routing.program import OwnDaemon
from hoplab.kinds.routing.static import Static

ROUTINGS: dict[str, RoutingDaemon] = {
    each.name: each
    for each in (Static(), Aodv(), Babeld(), Ospf(), Batmand(), BatmanAdv(), OwnDaemon())
}
