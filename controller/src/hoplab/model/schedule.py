"""Links that change by the clock, too often to treat each change by itself.

Roles are places in `roles`, and times are milliseconds since the start of measurement `first`.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from hoplab.model.topology import Topology

TICK_MS = 50
"""How often moving nodes' distances are looked at, and the least time between two events."""


@dataclass(frozen=True)
class Loss:
    """From then on, the receiver's filter drops these shares of the sender's frames."""

    at_ms: int
    sender: int
    receiver: int
    share: float
    broadcast_share: float


@dataclass(frozen=True)
class LinkSchedule:
    roles: tuple[str, ...]
    links: list[tuple[int, int]]
    """At the start. Here and in `changes`, the lower place comes first."""
    changes: list[tuple[int, int, int]]
    """In order of time. Each turns a link on that was off, or off that was on."""
    losses: list[Loss] = field(default_factory=list)
    first: int = 0

    @property
    def topology(self) -> Topology:
        """At the start."""
        return Topology.of((self.roles[one], self.roles[other]) for one, other in self.links)

    def is_up(self, one: int, other: int, since_ms: float, until_ms: float) -> bool | None:
        """None if the link changes in that time."""
        times = self._times.get((min(one, other), max(one, other)), [])
        before = bisect_right(times, since_ms)
        return bool(before % 2) if before == bisect_right(times, until_ms) else None

    def route_lengths(self, source: str, to: str) -> list[tuple[int, int | None]]:
        """From each time on: the fewest hops, or None while there is no route."""
        if (source, to) not in self._lengths:
            found = self._search(self.roles.index(source), self.roles.index(to))
            self._lengths[source, to] = [next(same) for _, same in groupby(found, lambda x: x[1])]
        return self._lengths[source, to]

    def most_hops(self, source: str, to: str) -> int:
        return max(hops or 1 for _, hops in self.route_lengths(source, to))

    def splits(self, source: str, to: str, since_ms: float, until_ms: float) -> list[float]:
        """How long each stretch without a route lasts, as far as it lies in that time."""
        lengths = self.route_lengths(source, to)
        ends = [*(at for at, _ in lengths[1:]), math.inf]
        spans = ((at, end) for (at, hops), end in zip(lengths, ends, strict=True) if not hops)
        return [ms for at, end in spans if (ms := min(end, until_ms) - max(at, since_ms)) > 0]

    @cached_property
    def _lengths(self) -> dict[tuple[str, str], list[tuple[int, int | None]]]:
        return {}

    @cached_property
    def _times(self) -> dict[tuple[int, int], list[float]]:
        times = defaultdict(list, {link: [-math.inf] for link in self.links})
        for at, one, other in self.changes:
            times[one, other].append(at)
        return dict(times)

    def _search(self, source: int, to: int) -> Iterator[tuple[int, int | None]]:
        # Each role's neighbours are the bits of a number, since this runs for every change.
        neighbours = [0] * len(self.roles)
        start = [(0, *link) for link in self.links]
        for at, together in groupby([(0, 0, 0), *start, *self.changes], lambda change: change[0]):
            for _, one, other in together:
                neighbours[one] ^= 1 << other
                neighbours[other] ^= 1 << one
            yield at, _hops(neighbours, source, to)


def _hops(neighbours: list[int], source: int, to: int) -> int | None:
    frontier = seen = 1 << source
    hops = 1
    while frontier:
        if frontier & neighbours[to]:
            return hops
        further = 0
        while frontier:
            further |= neighbours[place := frontier.bit_length() - 1]
            frontier ^= 1 << place
        frontier, seen, hops = further & ~seen, seen | further, hops + 1
    return None
