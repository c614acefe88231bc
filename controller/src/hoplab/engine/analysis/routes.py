"""The routes of the measured paths, put together from each node's next hops."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from hoplab.engine.analysis.links_in_time import LinksInTime
from hoplab.engine.analysis.reports import NodeReport
from hoplab.engine.plan.layout import StepLayout
from hoplab.experiment.experiment import Point
from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.changing_links import Interruptible
from hoplab.model.results.proof import ObservedRoute
from hoplab.model.wire.routing import RoutingUse

_MOST_LISTED = 5_000
_Change = tuple[str, str | None, str | None]
"""The role whose next hop it is, the source that it is for, and the next hop."""


@dataclass(frozen=True)
class _Stage:
    """A time in which one path's route and its fewest hops stay the same."""

    at_ms: float
    route: tuple[str, ...]
    arrives: bool
    fewest: int | None


@dataclass
class ObservedRoutes:
    listed: list[ObservedRoute] = field(default_factory=list)
    changes: int = 0
    is_cut_short: bool = False
    """There were more than are listed."""
    _times: defaultdict[tuple[int, str], Counter[tuple[str, ...]]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    _stretched: float = 0
    _routed: float = 0

    @property
    def stretch(self) -> float | None:
        return self._stretched / self._routed if self._routed else None

    def usual(self, measurement: int, source: str) -> list[str] | None:
        """The route that packets from that end had for the longest time."""
        times = self._times[measurement, source]
        return list(max(times, key=times.__getitem__)) if times else None

    def add(self, index: int, to: str, stages: list[_Stage], until_ms: float) -> None:
        ends, shown, working = [*(stage.at_ms for stage in stages[1:]), until_ms], None, None
        for stage, end in zip(stages, ends, strict=True):
            source, length = stage.route[0], max(round(end - stage.at_ms), 1)
            if stage.arrives and stage.fewest:
                self._times[index, source][stage.route] += length
                self._stretched += length * (len(stage.route) - 1) / stage.fewest
                self._routed += length
                self.changes += working not in (None, stage.route)
                working = stage.route
            if shown != (shown := stage.route):
                self.is_cut_short = len(self.listed) == _MOST_LISTED
                known = {"from": source, "to": to, "at_s": stage.at_ms / 1000}
                known |= {"measurement": index, "route": stage.route, "arrives": stage.arrives}
                self.listed += [] if self.is_cut_short else [ObservedRoute.model_validate(known)]


def uses_in(reports: Mapping[str, NodeReport], step: int) -> dict[str, RoutingUse] | None:
    """None unless every node has reported."""
    steps = {role: report.steps.get(step) for role, report in reports.items()}
    uses = {role: own.routing for role, own in steps.items() if own and own.routing}
    return uses if len(uses) == len(reports) else None


def observed_routes(point: Point, reports: Mapping[str, NodeReport]) -> ObservedRoutes | None:
    """None if they are not known."""
    if not point.observes_routes or (point.daemon and not point.daemon.shows_routes):
        return None
    found, steps = ObservedRoutes(), StepLayout(len(point.measure)).measurements
    for group in point.groups:
        uses = uses_in(reports, steps[group[0]])
        if not uses or any(use.next_hops is None for use in uses.values()):
            return None
        links, changes = LinksInTime.of(point, group, reports), _changes(reports, uses)
        whole_ms = 1000 * max(use.seconds for use in uses.values())
        for index in group:
            for source, to in _ways(step := point.measure[index]):
                stages = _stages(
                    source, to, _toward(point, to, changes), links, point.member_for(source)
                )
                found.add(index, to, *_while_sending(step, list(stages), whole_ms))
    return found


def _ways(step: Measurement) -> list[tuple[str, str]]:
    back = [(to, source) for source, to in step.paths] * step.traits.is_answered
    return list(dict.fromkeys([*step.paths, *back]))


def _changes(
    reports: Mapping[str, NodeReport], uses: Mapping[str, RoutingUse]
) -> defaultdict[str, defaultdict[int, list[_Change]]]:
    """By destination, and then by time."""
    roles = {alias: role for role, use in uses.items() for alias in use.aliases}
    roles |= {str(report.plan.network.address): role for role, report in reports.items()}
    changes = defaultdict[str, defaultdict[int, list[_Change]]](lambda: defaultdict(list))
    for role, use in uses.items():
        for each in use.next_hops or []:
            source, via = (roles.get(address or "") for address in (each.source, each.via))
            changes[roles.get(each.to, "")][each.at_ms].append((role, source, via))
    return changes


def _toward(
    point: Point, to: str, changes: Mapping[str, Mapping[int, list[_Change]]]
) -> Mapping[int, list[_Change]]:
    """A protocol sends a wired host's packets to its gateway."""
    if not (point.protocol.settings and point.is_wired(to)):
        return changes[to]
    own = changes[gateway := point.member_for(to)]
    return {**own, 0: [*own.get(0, []), (gateway, None, to)]}


def _stages(
    source: str, to: str, changes: Mapping[int, list[_Change]], links: LinksInTime, member: str
) -> Iterator[_Stage]:
    next_hops: dict[tuple[str, str | None], str | None] = {}
    for at in sorted({0, *changes, *(at for at in links.moments if at > 0)}):
        next_hops |= {(role, whose): via for role, whose, via in changes.get(at, [])}
        route = [source]
        while (last := route[-1]) != to and last not in route[:-1]:
            via = next_hops.get((last, member)) or next_hops.get((last, None))
            if not via or not links.carries(last, via, at):
                break
            route.append(via)
        yield _Stage(at, tuple(route), route[-1] == to, links.fewest_hops(source, to, at, at))


def _while_sending(
    step: Measurement, stages: list[_Stage], whole_ms: float
) -> tuple[list[_Stage], float]:
    """With the end of that time. Packets may wait beyond it for their first route."""
    since, until = 1000 * step.delay_seconds, whole_ms
    if isinstance(step, Interruptible):
        until = min(since + 1000 * step.expected_seconds, whole_ms)
    ends = [later.at_ms for _, later in pairwise(stages)] + [float("inf")]
    stages = [stage for stage, end in zip(stages, ends, strict=True) if end > since]
    first = next((stage.at_ms for stage in stages if stage.arrives), since)
    until = max(until, first if first < whole_ms else since)
    start = _Stage(since, stages[0].route, stages[0].arrives, stages[0].fewest)
    return [start, *(stage for stage in stages[1:] if stage.at_ms <= until)], until
