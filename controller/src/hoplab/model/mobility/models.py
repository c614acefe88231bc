"""Walks drawn from a seed. Each is in its steady state from the first moment, and a longer walk
begins as the shorter one did."""

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random

from hoplab.model.mobility.section import Mobility, Track
from hoplab.model.units import SECOND
from hoplab.util.seeded_random import draw

Place = tuple[float, float]
Step = tuple[float, float, float]
Uniform = Callable[[], float]

_USUAL_MEMORY = 0.75
_HEADING_DEVIATION = math.pi / 4


def walks(asked: Mobility, roles: Sequence[str], seed: int, seconds: float) -> dict[str, Track]:
    assert asked.area and asked.speed
    (width, height), (slowest, fastest) = asked.area, asked.speed
    pause = (asked.pause or 0) / SECOND

    def dice(name: object) -> Uniform:
        # Python promises that this one method stays the same.
        return Random(draw(f"{seed}:walk:{name}", 8)).random

    def steps(place: int) -> Iterator[Step]:
        if asked.model == "random-waypoint":
            return _random_waypoint(dice(place), (width, height), slowest, fastest, pause)
        if asked.model == "gauss-markov":
            memory = _USUAL_MEMORY if asked.memory is None else asked.memory
            return _gauss_markov(dice(place), (width, height), slowest, fastest, memory)
        spread = asked.spread or min(width, height) / 10
        group, inner = (
            place * (asked.groups or 1) // len(roles),
            (width - 2 * spread, height - 2 * spread),
        )
        centre = _random_waypoint(dice(f"group {group}"), inner, slowest, fastest, pause)
        return _around(dice(place), centre, spread)

    return {role: _until(steps(place), seconds) for place, role in enumerate(roles)}


def _until(steps: Iterator[Step], seconds: float) -> Track:
    """The first step may lie before 0, and the last one lies after the end."""
    kept = [next(steps)]
    while kept[-1][0] < seconds:
        step = next(steps)
        kept = [step] if step[0] <= 0 else kept
        kept += [step] * (step[0] > 0)
    kept[0] = _between(kept[0], kept[1], 0)
    kept[-1] = _between(kept[-2], kept[-1], seconds)
    return [[round(value, 3) for value in step] for step in kept]


def _between(before: Step, after: Step, time: float) -> Step:
    share = (time - before[0]) / (after[0] - before[0]) if after[0] > before[0] else 1
    return (
        time,
        before[1] + share * (after[1] - before[1]),
        before[2] + share * (after[2] - before[2]),
    )


def _random_waypoint(
    uniform: Uniform, area: Place, slowest: float, fastest: float, pause: float
) -> Iterator[Step]:
    """Begins within a trip that is drawn in proportion to how long it takes. Nodes that all began
    a trip at time 0 would at first be faster, and further from the middle, than later."""

    def place() -> Place:
        return uniform() * area[0], uniform() * area[1]

    def seconds(here: Place, there: Place) -> float:
        return math.dist(here, there) / (slowest + uniform() * (fastest - slowest))

    longest = math.hypot(*area) / slowest + pause
    while True:
        here, there = place(), place()
        if (time := -uniform() * longest) > -(trip := seconds(here, there)) - pause:
            break
    yield time, *here
    while True:
        yield (time := time + trip), *there
        if pause:
            yield (time := time + pause), *there
        here, there = there, place()
        trip = seconds(here, there)


def _gauss_markov(
    uniform: Uniform, area: Place, slowest: float, fastest: float, memory: float
) -> Iterator[Step]:
    """Speed and heading stray from their means each second. The area's edges reflect."""

    def normal() -> float:
        return math.sqrt(-2 * math.log(1 - uniform())) * math.cos(math.tau * uniform())

    def folded(along: float, side: float) -> float:
        return side - abs(along % (2 * side) - side)

    x, y, course = uniform() * area[0], uniform() * area[1], uniform() * math.tau
    faster, turned, time = normal(), normal(), 0
    while True:
        yield time, folded(x, area[0]), folded(y, area[1])
        speed = (slowest + fastest) / 2 + max(-2, min(faster, 2)) * (fastest - slowest) / 4
        heading = course + turned * _HEADING_DEVIATION
        x, y, time = x + speed * math.cos(heading), y + speed * math.sin(heading), time + 1
        faster, turned = (
            memory * each + math.sqrt(1 - memory**2) * normal() for each in (faster, turned)
        )


def _around(uniform: Uniform, centre: Iterator[Step], spread: float) -> Iterator[Step]:
    """A member takes a new place in its group on each of the group's trips."""
    last, offset = None, (0.0, 0.0)
    for time, x, y in centre:
        if (x, y) != last:
            radius, angle = spread * math.sqrt(uniform()), math.tau * uniform()
            last, offset = (x, y), (radius * math.cos(angle), radius * math.sin(angle))
        yield time, x + spread + offset[0], y + spread + offset[1]
