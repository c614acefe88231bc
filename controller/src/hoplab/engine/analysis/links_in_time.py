"""The links during the measurements that ran together, on the clock of their common start."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from hoplab.engine.analysis.changing_links import spans_of
from hoplab.engine.analysis.reports import NodeReport
from hoplab.experiment.experiment import Point
from hoplab.kinds.measurements.interfaces import ChangesTopology
from hoplab.model.schedule import LinkSchedule
from hoplab.model.topology import Topology


@dataclass(frozen=True)
class LinksInTime:
    """Times are milliseconds."""

    topology: Topology
    schedule: LinkSchedule | None = None
    """None if the links stay as they are."""
    offset: int = 0
    """The schedule's time at the common start."""

    @classmethod
    def of(cls, point: Point, group: list[int], reports: Mapping[str, NodeReport]) -> Self:
        if point.schedule and point.has_many_changes:
            began = [own[group[0]][0] for r in reports.values() if group[0] in (own := spans_of(r))]
            # A node that has no task does not wait for the start.
            return cls(point.topology, point.schedule, max(began)) if began else cls(point.topology)
        for step in (point.measure[index] for index in group):
            if isinstance(step, ChangesTopology):
                return cls(point.topology, step.schedule(point.topology, list(reports)))
        return cls(point.topology)

    @property
    def moments(self) -> list[int]:
        """At which a link comes or goes."""
        return [at - self.offset for at, *_ in self.schedule.changes] if self.schedule else []

    def carries(self, sender: str, receiver: str, at: float) -> bool:
        if not self.schedule:
            return sender in self.topology.heard_by(receiver)
        one, other = map(self.schedule.roles.index, (sender, receiver))
        is_up = self.schedule.is_up(one, other, at + self.offset, at + self.offset)
        return bool(is_up) or [sender, receiver] in self.topology.one_way

    def fewest_hops(self, source: str, to: str, since: float, until: float) -> int | None:
        """At any moment of that time, over links that work both ways."""
        if not self.schedule:
            return len(route) - 1 if (route := self.topology.route(source, to)) else None
        lengths = self.schedule.route_lengths(source, to)
        first, last = (
            bisect_right(lengths, at + self.offset, key=lambda each: each[0])
            for at in (since, until)
        )
        return min((hops for _, hops in lengths[max(first - 1, 0) : last] if hops), default=None)
