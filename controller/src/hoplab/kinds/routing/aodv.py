from typing import Any, ClassVar

from hoplab.kinds.routing.base import RoutingDaemon, RoutingKeys
from hoplab.model.units import SECOND
from hoplab.model.wire.abilities import Ability
from hoplab.model.wire.routing import AodvSettings

# RFC 3561, section 10.
_RINGS = (1, 3, 5, 7)
_FLOODS = 3
_NET_DIAMETER, _NODE_TRAVERSAL_MS, _ROUTE_TIMEOUT_MS, _HELLO_LOSS = 35, 40, 3000, 2
# By which the first request to arrive may have come further than it had to.
_DETOUR = 1.5


class Aodv(RoutingDaemon):
    """The agent's own, after RFC 3561."""

    name = "aodv"
    ability = Ability("aodv")
    hello = "1s"
    own_keys = ("hello_loss", "route_timeout", "node_traversal", "warm")
    wire: ClassVar = {"port": 654}
    has_ipv6 = False
    on_demand = True

    def check(self, keys: RoutingKeys) -> None:
        if keys.route_timeout and keys.route_timeout <= _hello_loss(keys) * keys.hello:
            raise ValueError("route_timeout must be longer than hello_loss times hello.")

    def settings(self, keys: RoutingKeys, hops: int) -> dict[str, Any]:
        least_ms = (_hello_loss(keys) + 1) * keys.hello // 10**6
        own = AodvSettings(
            hello_loss=_hello_loss(keys),
            route_timeout_ms=(keys.route_timeout or 0) // 10**6 or max(_ROUTE_TIMEOUT_MS, least_ms),
            node_traversal_ms=_traversal_ms(keys),
            net_diameter=_diameter(hops),
            warm=keys.warm,
            discovery_ms=_search_ms(keys, hops, _FLOODS),
        )
        return super().settings(keys, hops) | {"aodv": own}

    def discovery_seconds(self, keys: RoutingKeys, hops: int, *, is_lossy: bool) -> float:
        return _search_ms(keys, hops, 1 + is_lossy) / 1000

    def usual_seconds(self, keys: RoutingKeys) -> float:
        return 2

    def quiet_ms(self, keys: RoutingKeys) -> int:
        return 0

    def patience_ms(self, keys: RoutingKeys, *, after_loss: bool) -> int:
        # A node that starts again relays nothing for five route timeouts.
        timeout = max(keys.route_timeout or 0, 3 * SECOND, (_hello_loss(keys) + 1) * keys.hello)
        return 10_000 + _search_ms(keys, 0, _FLOODS) + after_loss * 10 * timeout // 10**6


def _hello_loss(keys: RoutingKeys) -> int:
    return keys.hello_loss or _HELLO_LOSS


def _traversal_ms(keys: RoutingKeys) -> int:
    return (keys.node_traversal or 0) // 10**6 or _NODE_TRAVERSAL_MS


def _diameter(hops: int) -> int:
    return min(max(_NET_DIAMETER, round(_DETOUR * hops)), 255)


def _search_ms(keys: RoutingKeys, hops: int, floods: int) -> int:
    """Until the last of that many requests to the whole network has been given up."""
    waits = sum(ttl + 2 for ttl in _RINGS) + _diameter(hops) * ((1 << floods) - 1)
    return 2 * _traversal_ms(keys) * waits
