"""`hoplab advise`, for a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from hoplab.model.tables import number
from hoplab.output.terminal.console import heading, print_parts, table, text
from hoplab.studies.advice.question import Advice, Option


def print_advice(advice: Advice) -> None:
    print_parts(_render(advice))


def _flag(option: Option) -> str:
    return (
        "TOO WEAK TODAY" if option.too_weak_today else "below the level" * (not option.meets_level)
    )


def _render(advice: Advice) -> Iterator[RenderableType]:
    for ranking in advice.rankings:
        grid = table("scheme", "bits", "ms", "bytes", "mJ", "", "working")
        for column in grid.columns[1:5]:
            column.justify = "right"
        for each in ranking.options:
            cells = (
                each.name,
                each.strength,
                number(each.time_ms),
                f"{each.bytes:,.0f}",
                number(each.energy_mj),
            )
            grid.add_row(*map(text, cells), text(_flag(each), "red"), text(each.working, "dim"))
        yield from (heading(ranking.title), text(ranking.model, "dim"))
        yield grid if ranking.options else text(f"{advice.device} has no times for signatures.")
        yield from map(text, [*ranking.findings, ""])
    yield from (text(note, "dim") for note in advice.notes)
