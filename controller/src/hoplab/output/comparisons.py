"""Tables of a run beside a paper, or beside another run."""

import math
from collections.abc import Sequence

from hoplab.engine.analysis.intervals import estimate, estimate_level
from hoplab.model.results.figures import Unit, readable
from hoplab.model.results.summary import Comparison, Estimate
from hoplab.model.tables import TextTable, number, scaled, signed
from hoplab.studies import replay


def plus_minus(values: Sequence[float | None], scale: float = 1, unit: Unit | None = None) -> str:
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


def beside_paper(name: str, rows: Sequence[Comparison]) -> TextTable:
    published = replay.study(name)
    # A form leaves measurements out. Their figures are counted, and not listed.
    absent = [row for row in rows if row.value is None and not row.measured]
    rows = [row for row in rows if row not in absent]
    notes = list(dict.fromkeys(row.note for row in rows if row.note))
    tests = {figure.title: figure.test for figure in published.figures}

    def cells(row: Comparison) -> list[str]:
        off = ""
        if row.value is not None and row.reference and tests.get(row.figure) == "within":
            off = f"{row.value / row.reference - 1:+.1%}"
        words = ["calibrated"] if row.calibrated else ["agrees"] * (row.verdict == "agrees")
        verdict = ", ".join(words + ["MISSES"] * (row.verdict == "misses"))
        title = row.figure + (f" [{notes.index(row.note) + 1}]" if row.note else "")
        reference = f"{'< ' * (tests.get(row.figure) == 'below')}{row.reference:g}"
        whole = row.value is not None and row.value.is_integer()
        value = f"{row.value:,.0f}" if whole else number(row.value)
        return [title, row.unit, reference, value, interval(row), off, verdict]

    verdict = ""
    if tested := [row.verdict for row in rows if row.verdict and not row.calibrated]:
        verdict = f"{tested.count('agrees')} of {len(tested)} predictions agree: within"
        shares = sorted(
            {each.tolerance for each in published.figures if each.test == "within"} - {0}
        )
        within = " or ".join(f"{share:.0%}" for share in shares)
        verdict += f" {within}, below the bound, or in the same order."
    calibrated = ["Calibrated figures were used to set the emulation, and prove nothing."]
    return TextTable(
        "beside-paper",
        f"Beside {published.paper}",
        ["figure", "", "paper", "replay", "95% interval", "off by", ""],
        2,
        [cells(row) for row in rows],
        verdict,
        [
            *[f"{len(absent)} more figures were not measured in this run."] * bool(absent),
            *calibrated * any(row.calibrated for row in rows),
            *(f"[{place}] {note}" for place, note in enumerate(notes, 1)),
            *published.notes,
        ],
    )


def beside_run(rows: Sequence[Comparison], names: tuple[str, str]) -> TextTable:
    def cells(row: Comparison) -> list[str]:
        (unit, scale), change = readable(row.unit), row.change or Estimate(n=0, mean=None)
        means = (scaled(value, scale) for value in (row.reference, row.value))
        moved = "MOVED" * (row.verdict == "moved")
        return [
            row.figure,
            unit,
            *means,
            signed(change.mean, scale),
            interval(change, scale),
            moved,
        ]

    verdict, chance = "To tell what moved, both runs need two or more repetitions.", []
    if tested := [row.verdict for row in rows if row.verdict]:
        verdict = f"{tested.count('moved')} of {len(tested)} figures moved beyond their intervals."
        chance = ["By chance alone, about one in twenty does."]
    return TextTable(
        "beside-run",
        f"From {names[0]} to {names[1]}",
        ["figure", "", *names, "change", "95% interval", ""],
        2,
        [cells(row) for row in rows],
        verdict,
        [*chance, *dict.fromkeys(row.note for row in rows if row.note)],
    )


def interval(found: Estimate | Comparison, scale: float = 1) -> str:
    if found.low is None or found.high is None:
        return "-"
    return f"{number(found.low * scale)} to {number(found.high * scale)}"
