"""Intervals, expectations and comparisons, for a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from hoplab.engine.analysis.compare import air_notes
from hoplab.kinds.measurements import columns_of
from hoplab.model.problems import describe, describe_params
from hoplab.model.results.run import RunResult
from hoplab.model.results.summary import Comparison, Difference
from hoplab.model.tables import TextTable, number, signed
from hoplab.output import remarks
from hoplab.output.comparisons import beside_paper, beside_run, interval
from hoplab.output.terminal.console import heading, table, text

_MOST_ROWS = 40
_STYLES = {"agrees": "green", "calibrated": "dim"}


def interval_table(run: RunResult) -> Iterator[RenderableType]:
    if not any(row.n > 1 for row in run.summary):
        return
    baselines = {describe_params(row.baseline) for row in run.summary if row.baseline}
    paired = bool(baselines)
    grid = table(*run.trials[0].params, "measurement", "figure")
    for title in ["n", "mean", "95% interval", *["adds", "95% interval"] * paired]:
        grid.add_column(title, justify="right")
    results = [result for trial in run.trials for result in trial.measurements]
    has_loss = any(row.figure == "loss" and row.mean for row in run.summary)
    columns = {
        (kind, column.figure): column
        for kind in {result.type for result in results}
        for column in columns_of([result for result in results if result.type == kind])
        if column.headline or (column.figure == "loss" and has_loss)
    }
    for row in run.summary:
        column = columns.get((row.type, row.figure))
        if not column or row.mean is None:
            continue
        is_titled = column.needs_title or not column.headline
        name = f"{column.title}, {column.unit}" if is_titled else column.unit
        cells = [*map(describe, row.params.values()), row.label, name, str(row.n)]
        cells += [number(row.mean * column.scale), interval(row, column.scale)]
        if row.added:
            cells += [signed(row.added.mean, column.scale), interval(row.added, column.scale)]
        elif paired:
            cells += ["baseline" if describe_params(row.params) in baselines else "-"]
        grid.add_row(*map(text, cells))
    yield from (heading("Across repetitions"), grid, "")


def expectation_lines(run: RunResult) -> Iterator[Text]:
    missed = [each for each in run.expectations if not each.met]
    if run.expectations:
        met = f"Expectations: {len(run.expectations) - len(missed)} of {len(run.expectations)} met"
        yield text(met, "bold red" if missed else "bold green")
    yield from (text(remarks.miss(each), "red") for each in missed[:_MOST_ROWS])


def table_parts(text_table: TextTable) -> Iterator[RenderableType]:
    grid = table(*text_table.columns)
    for column in grid.columns[text_table.labels : None if text_table.columns[-1] else -1]:
        column.justify = "right"
    for *cells, verdict in text_table.rows:
        style = "red" if verdict.endswith(("MISSES", "MOVED")) else _STYLES.get(verdict, "")
        grid.add_row(*map(text, cells), text(verdict, style))
    yield from (grid, "")
    yield from map(heading, filter(None, [text_table.verdict]))
    yield from (text(note, "dim") for note in text_table.notes)


def paper_table(name: str, rows: Sequence[Comparison]) -> Iterator[RenderableType]:
    text_table = beside_paper(name, rows)
    yield heading(text_table.title)
    yield from table_parts(text_table)


def comparison_table(
    rows: Sequence[Comparison], differences: Sequence[Difference], names: tuple[str, str]
) -> Iterator[RenderableType]:
    yield from table_parts(beside_run(rows, names))
    if not differences:
        yield "Nodes, hardware, versions and settings are the same."
        return
    grid = table("differs", *names)
    for each in differences[:_MOST_ROWS]:
        grid.add_row(
            *(text((cell or "-")[:60]) for cell in (each.what, each.reference, each.value))
        )
    yield from ("", grid)
    yield from map(text, air_notes(differences))
    if len(differences) > _MOST_ROWS:
        yield "More are in --json."
