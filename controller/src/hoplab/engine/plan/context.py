"""What a run's trials have in common, and what follows from the nodes that it got."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address

from hoplab.engine.plan import layout
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Metering, Point
from hoplab.kinds.protocols.passthrough import Pass
from hoplab.model.device import Device
from hoplab.model.results.run import HoldMode
from hoplab.model.wire.abilities import FILTER, RELAY, Ability
from hoplab.model.wire.base import Signed
from hoplab.model.wire.messages import Ready
from hoplab.model.wire.plan import Certificate

_LEAST_IDLE_MS = 2_000
_IDLE_READINGS = 5
_LONGEST_INTERVAL_SECONDS = 60


def as_forwarded(point: Point, user_space: bool) -> Point:
    """Where kernels cannot be given routes, the agents relay for `plain`."""
    if user_space and not point.protocol.settings and point.has_relays:
        return point.model_copy(update={"protocol": Pass()})
    return point


@dataclass(frozen=True)
class RunContext:
    run: str
    seed: int
    nodes: Mapping[str, Ready]
    """By role, in the experiment's order."""
    certify: Callable[[Certificate], Signed]
    devices: Mapping[str, Device]
    abilities: Mapping[str, frozenset[Ability]]
    virtual: bool
    metering: Metering | None
    hold: HoldMode | None = None

    @cached_property
    def user_space(self) -> bool:
        """One node that can take no address makes all keep their own."""
        return any(FILTER not in able for able in self.abilities.values())

    @cached_property
    def link_addresses(self) -> dict[str, IPv4Address]:
        if not self.user_space:
            return layout.link_addresses(self.nodes)
        addresses = {}
        for role, ready in self.nodes.items():
            if RELAY not in self.abilities[role]:
                raise HoplabError(
                    f"role {role}'s agent is too old to work with an unprivileged node"
                )
            if not ready.link.address:
                raise HoplabError(
                    f"role {role} has no IPv4 address on {ready.link.interface}. With an "
                    "unprivileged node in the run, all must be in one existing network"
                )
            addresses[role] = ready.link.address
        return addresses

    def traffic_addresses(self, point: Point) -> dict[str, IPv4Address]:
        return layout.path_addresses(self.nodes) if point.protocol.settings else self.link_addresses

    @cached_property
    def idle_ms(self) -> int:
        intervals = [ready.meter.interval_s for ready in self.nodes.values() if ready.meter]
        if not intervals:
            return 0
        if self.metering and self.metering.idle:
            return self.metering.idle // 10**6
        slowest = min(max(intervals), _LONGEST_INTERVAL_SECONDS)
        return max(_LEAST_IDLE_MS, round(_IDLE_READINGS * slowest * 1000))
