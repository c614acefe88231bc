"""What a run found, on about one screen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import RenderableType

from hoplab.model.results.run import RunResult
from hoplab.model.tables import TextTable
from hoplab.output.cases import RunCases
from hoplab.output.paper.tables import answer_tables
from hoplab.output.terminal.benchmark import benchmark_tables
from hoplab.output.terminal.console import heading, text
from hoplab.output.terminal.packet_path import cheat_table
from hoplab.output.terminal.summary import table_parts

_MOST_ROWS = 16


def answer(run: RunResult) -> Iterator[RenderableType]:
    tables = list(answer_tables(RunCases(run)))
    for table in tables:
        yield heading(table.title)
        yield from table_parts(_shortened(table))
    yield from benchmark_tables(run.trials) if run.trials[1:] else ()
    yield from cheat_table(run.trials)
    yield from (text(note, "dim") for note in _notes(tables))


def _shortened(table: TextTable) -> TextTable:
    more = [f"{len(table.rows) - _MOST_ROWS} more rows are in the report."]
    return replace(table, rows=table.rows[:_MOST_ROWS], notes=more * bool(table.rows[_MOST_ROWS:]))


def _notes(tables: Sequence[TextTable]) -> Iterator[str]:
    if any(row[1] != "1" for table in tables if table.columns[1:2] == ["n"] for row in table.rows):
        adds = any("adds" in table.columns for table in tables)
        yield "Means of n trials, ± half the 95% interval." + " adds: to the baseline." * adds
