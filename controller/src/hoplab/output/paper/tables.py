"""A report's tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

from hoplab.engine.analysis.compare import surroundings
from hoplab.engine.analysis.intervals import estimate
from hoplab.experiment.differences import differences
from hoplab.model.results.figures import Column
from hoplab.model.results.run import RunResult
from hoplab.model.results.summary import Estimate
from hoplab.model.results.trial import TrialResult
from hoplab.model.tables import TextTable, number, scaled, signed
from hoplab.output.cases import Case, RunCases, columns_for, pairs_joined, pooled, source_of
from hoplab.output.comparisons import interval, plus_minus
from hoplab.output.paper.plot import some_of
from hoplab.output.routing import routes_table, routing_tables

_MOST_DIFFERENCES = 40


def measurement_table(cases: Sequence[Case], *, is_brief: bool = False) -> TextTable:
    """Of one type of measurement. A brief one has the main figures, and any loss."""
    kind, columns = cases[0].step.type, columns_for(cases)
    if is_brief:
        has_loss = any(any(case.values("loss")) for case in cases)
        is_main = [c.headline or (c.figure == "loss" and has_loss) for c in columns]
        columns = tuple(compress(columns, [True, *is_main[1:]]))
    main, added = columns[0], {case: _added(case, columns[0]) for case in cases}
    titles = [f"{column.title} {column.unit}" for column in columns]
    rows = [
        [
            case.label(),
            str(len(case.trials)),
            *(
                plus_minus(case.values(c.figure), c.scale, case.step.figures.unit_of(c.figure))
                for c in columns
            ),
        ]
        for case in cases
    ]
    notes = [f"{source_of(cases)}. Means of n repetitions, ± half the 95% interval if n > 1."]
    if any(added.values()):
        notes += [
            f"What a case adds is in {titles[0]}, against its baseline in the same repetition."
        ]
        # Beside the figure that it is about.
        titles[1:1] = ["adds", "95% interval"]
        for row, own in zip(rows, added.values(), strict=True):
            pair = [signed(own.mean, main.scale), interval(own, main.scale)] if own else ["", ""]
            row[3:3] = pair
    return TextTable(kind, f"Results of {kind}", ["case", "n", *titles], 1, rows, notes=notes)


def _added(case: Case, column: Column) -> Estimate | None:
    """Paired by repetition at each of its points."""
    if case.indices[1:]:
        return None
    each = [case.figures.added(number, case.index, column.figure) for number in case.numbers]
    return None if None in each else estimate([value for own in each for value in own or []])


def found_tables(sweep: RunCases) -> Iterator[TextTable]:
    """Of the first repetition that succeeded."""
    for kind, cases in sweep.by_type.items():
        for place, case in enumerate(some_of(cases)[0], 1):
            own = case.first_figures.tables(f"{kind}-{place}", f"{kind}, {case.label()}")
            yield from (table for table in own if table.in_report)
    for place, [trial, *_] in enumerate(some_of(list(sweep.succeeded.values()))[0], 1):
        title = ", ".join(filter(None, ["Routes taken", sweep.label(trial.params)]))
        yield from routes_table(trial, f"routes-{place}", title)


def cost_table(sweep: RunCases) -> TextTable:
    rows = []
    for trials in sweep.succeeded.values():
        for role, first in trials[0].nodes.items():
            nodes = [trial.nodes[role] for trial in trials]
            counts = ("signatures_made", "signatures_checked", "rejected")
            means = [
                estimate([getattr(n.packets, c) for n in nodes if n.packets]).mean for c in counts
            ]
            rows.append(
                [
                    sweep.label(trials[0].params) or trials[0].protocol["type"],
                    role,
                    first.cpu_scope.replace("_", " "),
                    first.energy.source,
                    *("-" if mean is None else f"{mean:,.1f}".removesuffix(".0") for mean in means),
                    plus_minus([node.cpu_seconds for node in nodes]),
                    plus_minus([node.energy.joules for node in nodes]),
                    scaled(
                        estimate(
                            [j for n in nodes if (j := n.energy.joules_per_byte) is not None]
                        ).mean,
                        1e6,
                    ),
                ]
            )
    titles = [
        "point",
        "role",
        "CPU of",
        "energy from",
        "signed",
        "verified",
        "rejected",
        "CPU s",
        "J",
        "J/MB",
    ]
    table = TextTable("cost", "What each node spent", titles, 4, rows).without_blanks()
    words = " Signed and verified count operations, and rejected counts packets."
    return replace(table, notes=["Means for one trial." + words * ("signed" in table.columns)])


def cost_by_point(sweep: RunCases) -> TextTable:
    def spent(trial: TrialResult) -> tuple[float | None, ...]:
        packets = [node.packets for node in trial.nodes.values() if node.packets]
        costs = [each.cost for each in trial.measurements if each.cost]
        energy = trial.energy
        joules, per_byte = (energy.joules, energy.joules_per_byte) if energy else (None, None)
        return (
            sum(each.signed for each in packets),
            sum(each.verified for each in packets),
            sum(each.rejected for each in packets),
            sum(each.dropped for each in packets),
            sum(cost.cpu_seconds for cost in costs),
            joules,
            per_byte and per_byte * 1e6,
        )

    def mean(values: Sequence[float | None], is_count: bool) -> str:
        found = estimate([value for value in values if value is not None]).mean
        return f"{found:,.0f}" if is_count and found and found.is_integer() else number(found)

    titles = ["Signed", "Verified", "Rejected", "Dropped", "CPU s", "J", "J/MB"]
    rows = [
        [
            sweep.label(trials[0].params) or trials[0].protocol["type"],
            *(mean(own, n < 4) for n, own in enumerate(zip(*map(spent, trials), strict=True))),
        ]
        for trials in sweep.succeeded.values()
    ]
    title = "Cost of a trial, over all nodes"
    return TextTable("cost-by-point", title, ["point", *titles], 1, rows).without_blanks()


def node_table(run: RunResult) -> TextTable:
    rows = [
        [
            role,
            node.name + " (virtual)" * node.virtual,
            ", ".join(filter(None, map(node.hardware.get, ("model", "cpu", "architecture")))),
            *(node.versions.get(name, "-") for name in ("kernel", "agent")),
        ]
        for role, node in run.every_node
    ]
    return TextTable("nodes", "Nodes", ["role", "node", "hardware", "kernel", "agent"], 5, rows)


def run_table(runs: Mapping[str, RunResult]) -> TextTable:
    """Of runs by their labels, as is the next."""
    rows = [
        [
            label,
            f"{str(run.id)[:8]} {run.name}",
            f"{run.created_at.astimezone():%Y-%m-%d %H:%M}",
            run.status,
            "; ".join(filter(None, [" ".join(run.tags), run.note])),
            f"{sum(t.topology.verified for t in run.trials)} of {len(run.trials)}",
        ]
        for label, run in runs.items()
    ]
    titles = ["label", "run", "submitted", "status", "tags and note", "trials proven"]
    return TextTable("runs", "The runs", titles, 5, rows)


def difference_table(runs: Mapping[str, RunResult]) -> Iterator[TextTable]:
    found = differences([surroundings(run) for run in runs.values()])
    rows = [[key, *((own[key] or "-")[:60] for own in found)] for key in found[0]]
    if rows:
        notes = [f"{len(rows) - _MOST_DIFFERENCES} more are left out."] * bool(
            rows[_MOST_DIFFERENCES:]
        )
        title, columns = "What differed around them", ["what", *runs]
        yield TextTable(
            "differences", title, columns, len(columns), rows[:_MOST_DIFFERENCES], notes=notes
        )


def answer_tables(sweep: RunCases) -> Iterator[TextTable]:
    """The few that sum a run up, for a terminal or a notebook."""
    routing = list(routing_tables(sweep.of_trials))
    for cases in sweep.by_type.values():
        joined = pairs_joined(pooled(cases)) if routing or len(sweep.succeeded) > 1 else cases
        # The routing's tables sum up many pairs better than their mean does.
        is_summed_up = routing and any(case.indices[1:] for case in joined)
        if cases[0].first_figures.has_columns and not is_summed_up:
            # Intervals make a table twice as wide.
            yield measurement_table(joined, is_brief=any(case.trials[1:] for case in joined))
        if len(sweep.run.trials) == 1:
            for case in cases:
                yield from case.first_figures.tables("", f"measure[{case.index}]")
    yield from routing
    if sweep.succeeded:
        yield cost_by_point(sweep)
