"""Tables and numbers as plain text, for a terminal, a page or LaTeX."""

import math
from dataclasses import dataclass, field

from hoplab.model.results.summary import Comparison, Estimate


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


def number(value: float | None) -> str:
    """Three significant digits, and no exponent."""
    if value is None:
        return "-"
    if value == 0:
        return "0"
    decimals = max(0, 2 - math.floor(math.log10(abs(float(f"{value:.3g}")))))
    return f"{value:,.{decimals}f}"


def interval(found: Estimate | Comparison, scale: float = 1) -> str:
    if found.low is None or found.high is None:
        return "-"
    return f"{number(found.low * scale)} to {number(found.high * scale)}"


def signed(value: float | None, scale: float = 1) -> str:
    return "-" if value is None else "+" * (value > 0) + number(value * scale)


def scaled(value: float | None, scale: float) -> str:
    return number(None if value is None else value * scale)
