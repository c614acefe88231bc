"""A report's tables."""

from collections.abc import Iterator, Sequence

from hoplab.engine.analysis.intervals import estimate
from hoplab.model.results.figures import Column
from hoplab.model.results.run import RunResult
from hoplab.model.results.summary import FigureSummary
from hoplab.model.tables import TextTable, scaled, signed
from hoplab.output.comparisons import interval, plus_minus
from hoplab.output.paper.cases import Case, RunCases
from hoplab.output.paper.plot import some_of
from hoplab.output.routing import routes_table


def measurement_tables(sweep: RunCases) -> Iterator[TextTable]:
    summary = {(repr(row.params), row.measurement, row.figure): row for row in sweep.run.summary}

    def row_of(case: Case, column: Column) -> FigureSummary | None:
        return summary.get((repr(case.point.params), case.index, column.figure))

    def cells(case: Case, columns: Sequence[Column], paired: bool) -> Iterator[str]:
        yield from (case.label(), str(len(case.trials)))
        for column in columns:
            values = sweep.figures.series(case.number, case.index, column.figure)
            unit = case.step.figures.unit_of(column.figure)
            yield plus_minus(list(values.values()), column.scale, unit)
        if paired:
            main = columns[0]
            added = (row := row_of(case, main)) and row.added
            yield from (
                (signed(added.mean, main.scale), interval(added, main.scale)) if added else ("", "")
            )

    for kind, cases in sweep.by_type.items():
        columns = sweep.columns(cases)
        paired = any((row := row_of(case, columns[0])) and row.added for case in cases)
        titles = [f"{column.title} {column.unit}" for column in columns]
        notes = [
            f"{sweep.source(cases)}. Means of n repetitions, ± half the 95% interval if n > 1."
        ]
        notes += [
            f"What a case adds is in {titles[0]}, against its baseline in the same repetition."
        ] * paired
        titles += ["adds", "95% interval"] * paired
        rows = [list(cells(case, columns, paired)) for case in cases]
        yield TextTable(kind, f"Results of {kind}", ["case", "n", *titles], 1, rows, notes=notes)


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
    note = "Means for one trial. Signed and verified count operations, and rejected counts packets."
    return TextTable("cost", "What each node spent", titles, 4, rows, notes=[note])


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
