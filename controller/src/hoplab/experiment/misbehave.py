"""Relays that cheat."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from pydantic import model_validator

from hoplab.kinds.measurements.interfaces import LEAST_TCP_PAYLOAD, Planned
from hoplab.kinds.protocols.base import Protocol
from hoplab.model.section import Section
from hoplab.model.topology import Topology
from hoplab.model.units import Share

_LEAST_TO_ALTER = 20


class Cheats(Section):
    """Shares of the measurements' packets that a relay forwards, in both directions."""

    tamper: Share = 0
    """Alters the payload, in a way that no TCP or UDP checksum shows."""
    drop: Share = 0
    """Does not forward."""
    replay: Share = 0
    """Forwards twice."""
    forge: Share = 0
    """Adds a packet of its own making in the source's name."""
    strip: Share = 0
    """Removes the source's signature."""

    @property
    def total(self) -> float:
        return sum(dict(self).values())

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        if self.total > 1 + 1e-9:
            raise ValueError(f"the shares add up to {self.total:g}. A packet gets one at most.")
        return self


def idle_cheats(
    misbehave: Mapping[str, Cheats],
    topology: Topology | None,
    protocol: Protocol,
    measure: Sequence[Planned],
) -> Iterator[tuple[str, str]]:
    """Roles that could not do as told, and why. The run would look as if they had been caught.

    Without a `topology`, routes change, and any role may come to relay."""
    ways = [way for step in measure for path in step.paths for way in (path, path[::-1])]
    routes = (topology.route(*way) or [] for way in ways) if topology else []
    relays = {role for route in routes for role in route[1:-1]} if topology else set(misbehave)
    least = min(step.datagram_size or LEAST_TCP_PAYLOAD for step in measure)
    for role, cheats in misbehave.items():
        if not cheats.total:
            continue
        if not protocol.settings:
            yield role, "with plain, the kernel forwards and cannot cheat. Use protocol pass."
        elif role not in relays:
            yield role, "it relays no measurement, so it has nothing to cheat with."
        elif cheats.strip and not protocol.scheme:
            yield role, f"{protocol.type} has no signature to strip."
        elif (cheats.tamper or cheats.forge) and least < _LEAST_TO_ALTER:
            yield role, f"to be altered, packets need a size of {_LEAST_TO_ALTER} or more."
