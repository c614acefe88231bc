"""The moving charts of a live run, as lines for an SVG."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise

from hoplab.model.wire.messages import Live, readings
from hoplab.server.agents.fleet import RECENT_SECONDS, Assignment

WIDTH, HEIGHT = 300, 150
MOST_ROLES = 8
"""That get a colour."""
_MOST_POINTS = 6_000
"""In a chart. With many nodes, each point spans several seconds."""
_SHORTEST_SECONDS = 20

Reading = Callable[[Live, Live], float | None]
"""From one sample and the next."""


def _latest(gauge: str, scale: float = 1) -> Reading:
    return lambda _, now: readings(now.gauges)[gauge] * scale if gauge in now.gauges else None


def _rate(count: Callable[[Live], float | None], scale: float = 1) -> Reading:
    def reading(before: Live, now: Live) -> float | None:
        first, last, seconds = count(before), count(now), now.totals.seconds - before.totals.seconds
        if first is None or last is None or last < first or seconds <= 0:
            return None
        return (last - first) / seconds * scale

    return reading


_READINGS: dict[tuple[str, str], Reading] = {
    ("Round-trip time", "ms"): _latest("rtt_seconds", 1e3),
    ("Sent", "Mbit/s"): _rate(lambda live: live.totals.tx_bytes, 8e-6),
    ("CPU", "% of a core"): _rate(lambda live: live.totals.cpu_seconds, 100),
    ("Signatures checked", "per s"): _rate(lambda live: live.gauges.get("signatures_checked")),
    ("Packets rejected", "per s"): _rate(lambda live: live.gauges.get("packets_rejected")),
    ("Probes lost", "%"): _latest("loss_ratio", 100),
    ("Measured power", "W"): _latest("power_watts"),
}


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    top: float
    seconds: int
    lines: list[str]
    """An SVG path for each of the first roles."""
    others: str
    """One for all the rest."""


def _round_up(value: float) -> float:
    if value <= 0:
        return 1
    decade = 10.0 ** math.floor(math.log10(value))
    return next(step * decade for step in (1, 2, 5, 10, 20) if step * decade >= value)


def charts(parts: Mapping[str, Assignment]) -> Iterator[Chart]:
    """Those that have something to show."""
    now = time.monotonic()
    stride = sum(len(part.recent) for part in parts.values()) // _MOST_POINTS + 1
    pairs = [
        [
            (now - at, before, live)
            for (_, before), (at, live) in pairwise(list(part.recent)[::-stride][::-1])
            if now - at < RECENT_SECONDS
        ]
        for part in parts.values()
    ]
    oldest = max((each[0][0] for each in pairs if each), default=0)
    seconds = max(_SHORTEST_SECONDS, math.ceil(oldest / 20) * 20)
    for (title, unit), reading in _READINGS.items():
        series = [[(age, reading(before, live)) for age, before, live in each] for each in pairs]
        most = max((value or 0 for each in series for _, value in each), default=0)
        if most:
            lines = [_path(each, seconds, _round_up(most)) for each in series]
            others = " ".join(lines[MOST_ROLES:])
            yield Chart(title, unit, _round_up(most), seconds, lines[:MOST_ROLES], others)


def _path(points: list[tuple[float, float | None]], seconds: int, top: float) -> str:
    def spot(age: float, value: float | None) -> str:
        return f"{WIDTH * (1 - age / seconds):.1f} {HEIGHT * (1 - (value or 0) / top):.1f}"

    stretches = (list(each) for known, each in groupby(points, lambda p: p[1] is not None) if known)
    return " ".join(f"M{' L'.join(spot(*point) for point in each)} h0" for each in stretches)
