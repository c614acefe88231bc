"""The figures of a time line."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from hoplab.kinds.measurements.changing_links import ChangingLinkFigures
from hoplab.model.results.figures import MS, NUMBER, SHARE, Column, Distribution, Figures, InTable
from hoplab.model.tables import TextTable, number, scaled


class ChangeFigures(Figures):
    """Of one change, until the next."""

    at_s: float
    what: str
    has_route: bool
    """The topology then has a route between the two roles."""
    recovery_ms: Annotated[float | None, MS]
    """From the first lost probe to the first of three that came back in a row."""
    recovered: Annotated[int | None, SHARE]
    """1 if the path recovered before the next change, and 0 if not. Null without a route."""
    loss: Annotated[float | None, SHARE]
    """Probes that got no reply."""
    hops: Annotated[int | None, NUMBER]
    """The route's length after the recovery."""
    in_force_after_ms: Annotated[float, MS]
    """How long the slowest node took to make the change."""

    def cells(self) -> list[str]:
        recovery = number(self.recovery_ms) if self.recovered else "not in time"
        return [
            f"{self.at_s:g}",
            self.what,
            recovery if self.has_route else "no route",
            scaled(self.loss, 100),
            "-" if self.hops is None else str(self.hops),
            number(self.in_force_after_ms),
        ]


class TimelineFigures(ChangingLinkFigures):
    loss: Annotated[float | None, SHARE, InTable("Lost")] = None
    """Probes that got no reply."""
    sent: Annotated[int | None, NUMBER] = None
    """Probes sent."""
    received: Annotated[int | None, NUMBER] = None
    """Replies received."""
    rtt_ms: Annotated[Distribution | None, MS, InTable("RTT", "median")] = None
    """Round-trip times of the probes."""
    changes: dict[str, ChangeFigures] = {}
    """By the number of the change, from 1."""

    @classmethod
    def columns(cls, results: Sequence[Self]) -> tuple[Column, ...]:
        changes = [each for result in results for each in result.changes.items()]

        def own(place: str) -> Iterator[Column]:
            found = [change for key, change in changes if key == place and change.has_route]
            names = {change.what for change in found}
            what = names.pop() if len(names) == 1 else f"change {place}"
            what += f" ({place})" * any(c.what == what and key != place for key, c in changes)
            if found:
                path = ("changes", place, "recovery_ms")
                yield Column(f"Recovery: {what}", "ms", path, headline=True, needs_title=True)
            if not all(change.recovered for change in found):
                path = ("changes", place, "recovered")
                yield Column(f"Recovered: {what}", "%", path, 100, headline=True, needs_title=True)

        of_changes = (column for place in dict(changes) for column in own(place))
        return (*of_changes, *super().columns(results))

    def tables(self, name: str, title: str) -> Iterator[TextTable]:
        if rows := [change.cells() for change in self.changes.values()]:
            titles = ["at s", "change", "recovery ms", "lost %", "hops", "in force after ms"]
            # A report has the recovery times as columns, with their intervals.
            yield TextTable(
                f"{name}-changes", f"Time line: {title}", titles, 2, rows, in_report=False
            )
