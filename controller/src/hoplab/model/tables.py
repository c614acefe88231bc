"""Tables and numbers as plain text, for a terminal, a page or LaTeX."""

import math
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True)
class TextTable:
    name: str
    """For its file."""
    title: str
    columns: list[str]
    labels: int
    """This many columns hold words, and the rest figures."""
    rows: list[list[str]]
    verdict: str = ""
    notes: list[str] = field(default_factory=list)
    in_report: bool = True
    """If false, only the terminal shows it."""

    def without_blanks(self) -> Self:
        """Without the columns of figures in which nothing happened."""
        kept = [
            place
            for place in range(len(self.columns))
            if place < self.labels or any(row[place] not in ("", "-", "0") for row in self.rows)
        ]
        rows = [[row[place] for place in kept] for row in self.rows]
        return replace(self, columns=[self.columns[place] for place in kept], rows=rows)


def number(value: float | None) -> str:
    """Three significant digits, and no exponent."""
    if value is None:
        return "-"
    if value == 0:
        return "0"
    decimals = max(0, 2 - math.floor(math.log10(abs(float(f"{value:.3g}")))))
    return f"{value:,.{decimals}f}"


def signed(value: float | None, scale: float = 1) -> str:
    return "-" if value is None else "+" * (value > 0) + number(value * scale)


def scaled(value: float | None, scale: float) -> str:
    return number(None if value is None else value * scale)
