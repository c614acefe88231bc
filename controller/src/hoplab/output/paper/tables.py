"""A report's tables."""

import math
from collections.abc import Iterator, Sequence

from hoplab.engine.analysis.intervals import estimate, estimate_level
from hoplab.model.results.figures import Column, Unit
from hoplab.model.results.run import RunResult
from hoplab.model.results.summary import FigureSummary
from hoplab.model.tables import TextTable, number, scaled, signed
from hoplab.output.comparisons import interval
from hoplab.output.paper.cases import Case, RunCases
from hoplab.output.paper.plot import some_of


def _plus_minus(values: list[float | None], scale: float = 1, unit: Unit | None = None) -> str:
    known = [value for value in values if value is not None]
    found = estimate([value * scale for value in known])
    if found.mean is None or found.high is None:
        return number(found.mean)
    if (level := estimate_level(known, unit)) != estimate(known):
        return f"{number(found.mean)} ({interval(level, scale)})"
    mean, half = number(found.mean), found.high - found.mean
    decimals = len(mean.partition(".")[2])
    # Rounded up, so that a narrow interval never reads as none.
    return f"{mean} ± {math.ceil(half * 10**decimals) / 10**decimals:,.{decimals}f}"


def measurement_tables(sweep: RunCases) -> Iterator[TextTable]:
    summary = {(repr(row.params), row.measurement, row.figure): row for row in sweep.run.summary}

    def row_of(case: Case, column: Column) -> FigureSummary | None:
        return summary.get((repr(case.point.params), case.index, column.figure))

    def cells(case: Case, columns: Sequence[Column], paired: bool) -> Iterator[str]:
        yield from (case.label(), str(len(case.trials)))
        for column in columns:
            values = sweep.figures.series(case.number, case.index, column.figure)
            unit = case.step.figures.unit_of(column.figure)
            yield _plus_minus(list(values.values()), column.scale, unit)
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
                    _plus_minus([node.cpu_seconds for node in nodes]),
                    _plus_minus([node.energy.joules for node in nodes]),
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
