"""A trial in space and time, for the console's map.

Nodes are named by their place in `roles`. Times are seconds since the first measurement began.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from hoplab.engine.analysis.summary import labels
from hoplab.engine.plan.schedule import tracks_of
from hoplab.experiment.experiment import Point
from hoplab.kinds.measurements.base import Between
from hoplab.kinds.measurements.data import Phase
from hoplab.kinds.measurements.probing.timeline import Timeline
from hoplab.model.results.proof import TopologyResult
from hoplab.model.topology import Topology
from hoplab.model.units import SECOND
from hoplab.output.layout import places_of

Link = tuple[int, int]
"""The lower place comes first."""
Steps = list[tuple[float, float | None]]
"""Times, each with the value from then on."""


@dataclass
class Path:
    """Of one measurement."""

    measurement: int
    label: str
    ends: tuple[int, int]
    start: float
    end: float
    routes: list[tuple[float, list[int]]] | None
    """From each time on, as far as packets got. None for a shortest one over the links then."""
    goodput: Steps = field(default_factory=list)
    rtt_ms: Steps = field(default_factory=list)


@dataclass
class Scene:
    roles: list[str]
    tracks: list[list[Sequence[float]]]
    """By role: time, x and y. It moves evenly from each to the next. y grows downwards."""
    links: list[Link]
    """At the start."""
    changes: list[tuple[float, int, int]]
    """Each turns a link on that was off, or off that was on."""
    one_way: list[tuple[int, int]]
    loss: float
    """The medium's, for all links but those in `losses`."""
    losses: list[tuple[float, int, int, float]]
    """From then on: a sender, a receiver and the share of frames that is lost."""
    events: list[tuple[float, str]]
    paths: list[Path]
    seconds: float
    proof: str = "planned"
    """Or proven, or broken."""
    faults: list[tuple[int, int, str]] = field(default_factory=list)
    """Each is a leak or a dead link."""

    def take_proof(self, found: TopologyResult) -> None:
        self.proof = "broken" if found.faults else "proven" if found.before else "planned"
        places = {role: place for place, role in enumerate(self.roles)}
        self.faults = [
            (places[fault.roles[0]], places[fault.roles[1]], fault.kind)
            for fault in found.faults
            if fault.kind in ("leak", "dead_link") and places.keys() >= {*fault.roles}
        ]


def expected_lengths(point: Point) -> list[float]:
    """Of each group of measurements."""
    ends = [step.delay_seconds + step.expected_seconds for step in point.measure]
    return [max(ends[index] for index in group) for group in point.groups]


def scene_of(
    point: Point,
    roles: Sequence[str],
    seed: int,
    repeat: int,
    lengths: Sequence[float],
    *,
    is_emulated: bool,
    by_hand: Phase | None = None,
) -> Scene:
    """`point` is a trial's own. `lengths` run from each group's start to the next one's."""
    starts = list(accumulate(lengths, initial=0.0))
    group_of = {index: place for place, group in enumerate(point.groups) for index in group}
    origin = starts[group_of[point.schedule.first]] if point.schedule else 0
    tracks = _tracks(point, roles, seed, repeat, origin)
    places = {role: place for place, role in enumerate(tracks)}
    phases = [(0.0, by_hand)] if by_hand else []
    for index, step in enumerate(point.measure):
        begins = starts[group_of[index]] + step.delay_seconds
        phases += [(begins + phase.at / SECOND, phase) for phase in point.phases_of(step)]

    def paths() -> Iterator[Path]:
        for index, (step, name) in enumerate(
            zip(point.measure, labels(point.measure), strict=True)
        ):
            if isinstance(step, Between):
                start, end = starts[group_of[index] : group_of[index] + 2]
                ends = places[step.source], places[step.to]
                topologies = [(0.0, point.topology), *((at, own.topology) for at, own in phases)]
                routes = [
                    (at, [places[role] for role in own.route(step.source, step.to) or []])
                    for at, own in topologies
                ]
                label = name if step.name else f"{step.type} {step.source} to {step.to}"
                known = [] if point.observes_routes else None if point.schedule else routes
                yield Path(index, label, ends, start + step.delay_seconds, end, known)

    medium = point.medium if is_emulated else None
    return Scene(
        roles=list(places),
        tracks=list(tracks.values()),
        links=sorted(_links(point.topology, places)),
        changes=list(_changes(point, places, phases, origin)),
        one_way=[(places[sender], places[at]) for sender, at in point.topology.one_way],
        loss=(medium and medium.loss) or 0,
        losses=list(_losses(point, places, phases, origin, is_emulated)),
        events=[
            (starts[group_of[index]] + step.delay_seconds + event.at / SECOND, event.words)
            for index, step in enumerate(point.measure)
            if isinstance(step, Timeline)
            for event in step.events
        ],
        paths=list(paths()),
        seconds=starts[-1],
    )


def _tracks(
    point: Point, roles: Sequence[str], seed: int, repeat: int, origin: float
) -> dict[str, list[Sequence[float]]]:
    if not point.mobility:
        return {role: [(0, x, y)] for role, (x, y) in places_of(point, roles).items()}
    tracks = point.tracks or tracks_of(point, roles, seed, repeat)
    return {
        role: [(round(origin + at, 3), round(x, 2), round(-y, 2)) for at, x, y in track]
        for role, track in tracks.items()
    }


def _links(topology: Topology, places: Mapping[str, int]) -> set[Link]:
    return {(min(places[a], places[b]), max(places[a], places[b])) for a, b in topology.pairs}


def _changes(
    point: Point, places: Mapping[str, int], phases: Sequence[tuple[float, Phase]], origin: float
) -> Iterator[tuple[float, int, int]]:
    if schedule := point.schedule:
        for ms, *ends in schedule.changes:
            one, other = sorted(places[schedule.roles[end]] for end in ends)
            yield origin + ms / 1000, one, other
    before = _links(point.topology, places)
    for at, phase in phases:
        now = _links(phase.topology, places)
        yield from ((at, *link) for link in sorted(now ^ before))
        before = now


def _losses(
    point: Point,
    places: Mapping[str, int],
    phases: Sequence[tuple[float, Phase]],
    origin: float,
    is_emulated: bool,
) -> Iterator[tuple[float, int, int, float]]:
    medium = point.medium if is_emulated else None
    own = {way: q.loss or 0 for way, q in medium.by_direction.items()} if medium else {}

    def with_medium(at: float, way: tuple[str, str], loss: float) -> tuple[float, int, int, float]:
        usual = own.get(way, (medium and medium.loss) or 0)
        return at, places[way[0]], places[way[1]], 1 - (1 - usual) * (1 - loss)

    yield from (with_medium(0, way, 0) for way in own if places.keys() >= {*way})
    if schedule := point.schedule:
        for each in schedule.losses:
            way = schedule.roles[each.sender], schedule.roles[each.receiver]
            yield with_medium(origin + each.at_ms / 1000, way, each.broadcast_share)
    for at, phase in phases:
        yield from (with_medium(at, way, loss) for way, loss in phase.losses.items())
