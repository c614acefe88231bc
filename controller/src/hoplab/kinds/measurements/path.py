"""What the experiment says about a measurement's path. Waits follow from it, and no figure does.

Times are seconds, and sizes are bytes of UDP or TCP payload.
"""

import math
from dataclasses import dataclass

from hoplab.model.medium import Preset
from hoplab.model.units import DURATION, SECOND

SEGMENT = 1448
"""The payload of a full packet, near enough."""
LONGEST_SECONDS = 12 * 3600
_HEADERS, _FRAGMENT = 52, 1480
_LARGEST_WINDOW = 1023
_UNLIKELY = 1e-4


@dataclass(frozen=True)
class Hop:
    preset: Preset
    rate: int | None
    delay: float = 0
    jitter: float = 0
    loss: float = 0
    """Of each attempt."""
    bad_share: float = 0
    """Of the time, in which the link loses every attempt."""
    retries: int = 0

    @property
    def delivery(self) -> float:
        """Of a frame, at least."""
        return (1 - self.bad_share) * (1 - self.loss ** (self.retries + 1))

    def mean_seconds(self, frame: int) -> float:
        """For which a frame occupies the channel, with its retries."""
        return sum(chance * self._attempt(frame, n, 0.5) for n, chance in self._attempts)

    def longest_seconds(self, frame: int) -> float:
        return sum(self._attempt(frame, number, 1) for number, _ in self._attempts)

    @property
    def _attempts(self) -> list[tuple[int, float]]:
        """Each with the chance that it is made. A burst may last through all of them."""
        again = [1, *(self.bad_share + self.loss**n for n in range(1, self.retries + 1))]
        return [(n, min(chance, 1)) for n, chance in enumerate(again) if chance > _UNLIKELY]

    def _attempt(self, frame: int, number: int, backoff: float) -> float:
        preset = self.preset
        window = min((preset.window + 1) << number, _LARGEST_WINDOW) if preset.window else 0
        fixed = preset.wait + backoff * window * preset.slot + preset.preamble + preset.ack
        return fixed / 1e6 + ((frame + preset.overhead_bytes) * 8 / self.rate if self.rate else 0)


@dataclass(frozen=True)
class Load:
    """What a measurement puts on its path."""

    packets: float
    size: int
    seconds: float
    is_echoed: bool = False


@dataclass(frozen=True)
class PathModel:
    """Left empty, it takes no time and loses nothing, as far as anyone has said."""

    hops: tuple[Hop, ...] = ()
    """Of the slowest route that the measurement may take."""
    delay: float = 0
    """One way on the first route, without jitter."""
    added_bytes: int = 0
    """At most, by the protocol."""
    per_frame: float = 0
    """This and the next are what emulated devices take, over the whole path."""
    per_byte: float = 0
    queue: int = 0
    """Packets that may wait in one node."""
    backlog: float = 0
    """How long a packet may wait, behind others or for a certificate."""
    is_emulated: bool = False
    is_shared: bool = False
    """Other measurements run at the same time."""
    is_crowded: bool = False
    """Some of those are flows, and not only probes."""
    changes: bool = False
    """A time line runs meanwhile."""

    @property
    def is_lossy(self) -> bool:
        return self.delivery(SEGMENT) < 0.999

    @property
    def may_lose_all(self) -> bool:
        """If so, a measurement that nothing gets through has a result, and has not failed."""
        return self.changes or self.is_crowded or (self.is_emulated and self.is_lossy)

    def delivery(self, size: int) -> float:
        return math.prod(hop.delivery for hop in self.hops) ** len(self._frames(size))

    def channel_seconds(self, size: int) -> float:
        """The mean time between packets, if the path carries as many as it can."""
        return sum(
            self._processing(frame) + sum(hop.mean_seconds(frame) for hop in self.hops)
            for frame in self._frames(size)
        )

    def one_way(self, size: int) -> float:
        """At most, without waiting behind other packets."""
        return sum(hop.delay + hop.jitter for hop in self.hops) + sum(
            self._processing(frame) + sum(hop.longest_seconds(frame) for hop in self.hops)
            for frame in self._frames(size)
        )

    def round_trip(self, size: int = 0, back: int = 0) -> float:
        return self.one_way(size) + self.one_way(back)

    def tries(self, chance: float, most: float) -> float:
        """After this many, something with that chance has all but surely happened."""
        if not 0 < chance < 1:
            return 1 if chance else most
        return min(most, max(1, math.log(_UNLIKELY) / math.log1p(-chance)))

    def _frames(self, size: int) -> list[int]:
        count = max(1, math.ceil((size + 8) / _FRAGMENT))
        return [size // count + _HEADERS + self.added_bytes] * count

    def _processing(self, frame: int) -> float:
        return self.per_frame + self.per_byte * frame


def milliseconds(seconds: float) -> int:
    """For a plan, whose waits have 32 bits."""
    return min(math.ceil(seconds * 1000), 2**31)


def timeout_used(given: int | None, seconds: float) -> str:
    """For a result, which names a timeout that was left out too."""
    return DURATION.format(given or round(seconds) * SECOND)


def greedy_load(path: PathModel, seconds: float, streams: int = 1) -> Load:
    """Of TCP, which starts with ten segments and then sends two for each that gets through."""
    each = path.channel_seconds(SEGMENT)
    return Load(10 * streams + (2 * seconds / each if each else 0), SEGMENT, seconds)
