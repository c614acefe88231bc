"""The figures of routing daemons and the routes that traffic took, as tables."""

from collections.abc import Iterator, Sequence

from hoplab.model.results.figures import SHARE, Column, Unit
from hoplab.model.results.trial import TrialResult
from hoplab.model.tables import TextTable
from hoplab.output.cases import Case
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


def routing_tables(of_trials: Sequence[Case]) -> Iterator[TextTable]:
    """A row for each point that has a daemon. What it delivered, and then what that cost."""
    values = {(case, c): case.trial_values(c.figure) for case in of_trials for c in COLUMNS}
    counts = {case: max(len(values[case, column]) for column in COLUMNS) for case in of_trials}

    def cell(case: Case, column: Column) -> str:
        own = values[case, column]
        fewer = f" (n = {len(own)})" * (0 < len(own) < counts[case])
        return plus_minus(own, column.scale, unit_of(column)) + fewer

    for name, title, some in (
        ("routing", "Routing: all measurements together", COLUMNS[:5]),
        ("routing-cost", "Routing: overhead and convergence", COLUMNS[5:]),
    ):
        columns = [each for each in some if any(values[number, each] for number in counts)]
        rows = [
            [
                case.label() if case.factors else daemon.title,
                str(count),
                *(cell(case, c) for c in columns),
            ]
            for case, count in counts.items()
            if count and (daemon := case.point.daemon)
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
