"""Intervals, expectations and comparisons, for a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from hoplab import study
from hoplab.analysis.conclusions import Comparison, Difference, Estimate
from hoplab.analysis.result import RunResult
from hoplab.measurements import MEASUREMENTS
from hoplab.report.terminal import heading, number, table, text
from hoplab.spec.problems import describe, describe_params

_MOST_ROWS = 40
_VERDICTS = {"agrees": ("agrees", "green"), "misses": ("MISSES", "red"), "moved": ("MOVED", "red")}


def _interval(found: Estimate | Comparison, scale: float = 1) -> str:
    if found.low is None or found.high is None:
        return "-"
    return f"{number(found.low * scale)} to {number(found.high * scale)}"


def _signed(value: float | None, scale: float = 1) -> str:
    return "-" if value is None else "+" * (value > 0) + number(value * scale)


def interval_table(run: RunResult) -> Iterator[RenderableType]:
    if not any(row.n > 1 for row in run.summary):
        return
    baselines = {describe_params(row.baseline) for row in run.summary if row.baseline}
    paired = bool(baselines)
    grid = table(*run.trials[0].params, "measurement", "figure")
    for title in ["n", "mean", "95% interval", *["adds", "95% interval"] * paired]:
        grid.add_column(title, justify="right")
    for row in run.summary:
        columns = getattr(MEASUREMENTS.get(row.type), "columns", ())
        column = next((c for c in columns if c.figure == row.figure and c.headline), None)
        if not column or row.mean is None:
            continue
        cells = [*map(describe, row.params.values()), row.label, column.unit, str(row.n)]
        cells += [number(row.mean * column.scale), _interval(row, column.scale)]
        if row.added:
            cells += [_signed(row.added.mean, column.scale), _interval(row.added, column.scale)]
        elif paired:
            cells += ["baseline" if describe_params(row.params) in baselines else "-"]
        grid.add_row(*map(text, cells))
    yield from (heading("Across repetitions"), grid, "")


def expectation_lines(run: RunResult) -> Iterator[Text]:
    missed = [each for each in run.expectations if not each.met]
    if run.expectations:
        met = f"Expectations: {len(run.expectations) - len(missed)} of {len(run.expectations)} met"
        yield text(met, "bold red" if missed else "bold green")
    for each in missed[:_MOST_ROWS]:
        bounds = (("at least", each.above), ("at most", each.below))
        wanted = " and ".join(f"{word} {bound:,g}" for word, bound in bounds if bound is not None)
        found = "was not measured" if each.value is None else f"is {each.value:,.6g}"
        place = "" if each.measurement is None else f" of measure[{each.measurement}]"
        point = f" ({describe_params(each.params)})" if each.params else ""
        line = f"expect[{each.expectation}]: {each.figure}{place} {found}; expected {wanted}{point}"
        yield text(line, "red")


def paper_table(name: str, rows: Sequence[Comparison]) -> Iterator[RenderableType]:
    published = study.study(name)
    yield heading(f"Beside {published.paper}")
    grid = table("figure", "")
    for title in ("paper", "replay", "95% interval", "off by"):
        grid.add_column(title, justify="right")
    grid.add_column("")
    notes = list(dict.fromkeys(row.note for row in rows if row.note))
    tests = {figure.title: figure.test for figure in published.figures}
    for row in rows:
        off = ""
        if row.value is not None and row.reference and tests.get(row.figure) == "within":
            off = f"{row.value / row.reference - 1:+.1%}"
        verdict = Text(*_VERDICTS[row.verdict]) if row.verdict else Text()
        if row.calibrated:
            verdict = Text("calibrated", "dim") + (", " if row.verdict == "misses" else "")
            verdict += Text(*_VERDICTS["misses"]) if row.verdict == "misses" else ""
        title = row.figure + (f" [{notes.index(row.note) + 1}]" if row.note else "")
        reference = f"{'< ' * (tests.get(row.figure) == 'below')}{row.reference:g}"
        cells = (title, row.unit, reference, number(row.value), _interval(row), off)
        grid.add_row(*map(text, cells), verdict)
    yield from (grid, "")
    if tested := [row.verdict for row in rows if row.verdict and not row.calibrated]:
        line = f"{tested.count('agrees')} of {len(tested)} predictions agree: within"
        yield heading(f"{line} {study.TOLERANCE:.0%}, below the bound, or in the same order.")
    if any(row.calibrated for row in rows):
        yield text("Calibrated figures were used to set the emulation, and prove nothing.", "dim")
    yield from (text(f"[{place}] {note}", "dim") for place, note in enumerate(notes, 1))
    yield from (text(note, "dim") for note in published.notes)


def comparison_table(
    rows: Sequence[Comparison], differences: Sequence[Difference], names: tuple[str, str]
) -> Iterator[RenderableType]:
    grid = table("figure", "")
    for title in (*names, "change", "95% interval"):
        grid.add_column(title, justify="right")
    grid.add_column("")
    for row in rows:
        unit, scale = ("Mbit/s", 1e-6) if row.unit == "bit/s" else (row.unit, 1)
        change = row.change or Estimate(n=0, mean=None)
        means = (number(None if v is None else v * scale) for v in (row.reference, row.value))
        cells = (row.figure, unit, *means, _signed(change.mean, scale), _interval(change, scale))
        grid.add_row(*map(text, cells), Text(*_VERDICTS["moved"]) if row.verdict == "moved" else "")
    yield from (grid, "")
    yield from (text(note, "yellow") for note in dict.fromkeys(r.note for r in rows if r.note))
    if tested := [row.verdict for row in rows if row.verdict]:
        yield heading(
            f"{tested.count('moved')} of {len(tested)} figures moved beyond their intervals."
        )
        yield text("By chance alone, about one in twenty does.", "dim")
    else:
        yield text("To tell what moved, both runs need two or more repetitions.", "yellow")
    if not differences:
        yield "Nodes, hardware, versions and settings are the same."
        return
    grid = table("differs", *names)
    for each in differences[:_MOST_ROWS]:
        grid.add_row(
            *(text((cell or "-")[:60]) for cell in (each.what, each.reference, each.value))
        )
    yield from ("", grid)
    if len(differences) > _MOST_ROWS:
        yield "More are in --json."
