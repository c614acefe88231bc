"""What all output for a terminal shares. Users' text is never read as markup or escape codes."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from hoplab.errors import printable
from hoplab.model.tables import number

Cells = Sequence[str | int | float | None]
_STYLES = {"succeeded": "green", "idle": "green", "failed": "red", "invalid": "red"}


def console(*, stderr: bool = False) -> Console:
    return Console(file=sys.stderr if stderr else None, markup=False, highlight=False, emoji=False)


def text(value: object, style: str = "") -> Text:
    return Text(printable(str(value)), style=style)


def heading(title: str) -> Text:
    return text(title, "bold")


def status(word: str) -> Text:
    return Text(word, style=_STYLES.get(word, "yellow"))


def table(*titles: str) -> Table:
    return Table(
        *(Column(text(t)) for t in titles),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 1, 0, 0),
    )


def print_whole(output: Console, grid: Table) -> None:
    """At its own width, even if that is too wide: a figure cut short reads as another figure."""
    usual = output.width
    output.width = output.measure(grid, options=output.options.update(width=10_000)).maximum
    output.print(grid)
    output.width = usual


def print_parts(parts: Iterable[RenderableType]) -> None:
    output = console()
    for part in parts:
        if isinstance(part, Table):
            print_whole(output, part)
        else:
            output.print(part, soft_wrap=not output.is_terminal)


def section(
    title: str, titles: list[str], labels: int, rows: Iterable[Cells]
) -> Iterator[RenderableType]:
    """The first `labels` columns hold words, and the others figures."""
    grid = table(*titles)
    for column in grid.columns[labels:]:
        column.justify = "right"
    for row in rows:
        grid.add_row(*(text(_cell(value)) for value in row))
    if grid.row_count:
        yield from (heading(title), grid, "")


def _cell(value: str | int | float | None) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else number(value)
