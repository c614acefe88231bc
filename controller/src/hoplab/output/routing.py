"""The figures of routing daemons and the routes that traffic took, as tables."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hoplab.engine.analysis.summary import RunFigures
from hoplab.model.results.figures import SHARE, Column, Unit
from hoplab.model.results.trial import TrialResult
from hoplab.model.tables import TextTable
from hoplab.output.comparisons import plus_minus

COLUMNS = tuple(
    Column(title, unit, ("routing", name), scale)
    for name, title, unit, scale in (
        ("delivery_ratio", "Delivered", "%", 100),
        ("rtt_ms", "RTT", "ms", 1),
        ("first_reply_ms", "First reply", "ms", 1),
        ("stretch", "Stretch", "", 1),
        ("route_changes", "Route changes", "", 1),
        ("control_packets", "Control packets", "", 1),
        ("control_bytes", "Control bytes", "", 1),
        ("control_bps", "Overhead", "kbit/s", 1e-3),
        ("converged_ms", "Converged", "s", 1e-3),
        ("mostly_converged_ms", "95% converged", "s", 1e-3),
        ("routes_found", "Routes found", "%", 100),
    )
)
_MOST_ROUTES = 20


def unit_of(column: Column) -> Unit | None:
    return SHARE if column.unit == "%" else None


def label_of(column: Column) -> str:
    return f"{column.title} ({column.unit})" if column.unit else column.title


def routing_tables(
    figures: RunFigures, label: Callable[[Mapping[str, Any]], str]
) -> Iterator[TextTable]:
    """A row for each point that has a daemon. What it delivered, and then what that cost."""
    points = figures.experiment.points
    values = {
        (number, column): list(figures.series(number, None, column.figure).values())
        for number in range(len(points))
        for column in COLUMNS
    }
    counts = {n: max(len(values[n, column]) for column in COLUMNS) for n in range(len(points))}

    def cell(number: int, column: Column) -> str:
        own = values[number, column]
        fewer = f" (n = {len(own)})" * (0 < len(own) < counts[number])
        return plus_minus(own, column.scale, unit_of(column)) + fewer

    for name, title, some in (
        ("routing", "Routing: all measurements together", COLUMNS[:5]),
        ("routing-cost", "Routing: overhead and convergence", COLUMNS[5:]),
    ):
        columns = [each for each in some if any(values[number, each] for number in counts)]
        rows = [
            [label(points[n].params) or daemon.title, str(count), *(cell(n, c) for c in columns)]
            for n, count in counts.items()
            if count and (daemon := points[n].daemon)
        ]
        if rows and columns:
            notes = ["Means of n repetitions, ± half the 95% interval."] * (
                max(counts.values()) > 1
            )
            yield TextTable(
                name, title, ["point", "n", *map(label_of, columns)], 1, rows, notes=notes
            )


def routes_table(trial: TrialResult, name: str, title: str) -> Iterator[TextTable]:
    routes = trial.topology.routes
    rows = [
        [
            f"[{each.measurement}] {each.source} to {each.to}",
            " > ".join(each.route) + " (ends here)" * (not each.arrives),
            f"{each.at_s:.2f}",
        ]
        for each in routes[:_MOST_ROUTES]
    ]
    more = [f"{len(routes) - len(rows):,} more are in the result's topology.routes."]
    if rows:
        notes = more * (len(routes) > len(rows))
        yield TextTable(name, title, ["path", "route", "from s"], 2, rows, notes=notes)
