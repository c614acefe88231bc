"""A plot as data, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from hoplab.model.results.summary import Estimate

Item = TypeVar("Item")
Range = tuple[float, float] | None
Kind = Literal["lines", "trace", "together", "cdf", "histogram", "dots", "bars", "stack"]
MOST_PANELS = 6
MOST_SERIES = 8
MOST_ROWS = 24


@dataclass
class Series:
    label: str
    x: list[float] = field(default_factory=list)
    """Empty if the panel has rows."""
    y: list[float | None] = field(default_factory=list)
    intervals: list[Range] = field(default_factory=list)
    extremes: list[Range] = field(default_factory=list)
    holds_until: float | None = None
    """If set, each value holds until the next one's `x`, and the last one until this."""
    outages: list[tuple[float, float]] = field(default_factory=list)
    """Stretches of `x` in which everything was lost."""

    def add(self, found: Estimate, scale: float = 1, extremes: Range = None) -> None:
        self.y.append(None if found.mean is None else found.mean * scale)
        low, high = found.low, found.high
        self.intervals.append(None if low is None or high is None else (low * scale, high * scale))
        self.extremes.append(extremes)


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    rows: list[str] = field(default_factory=list)
    events: dict[float, str] = field(default_factory=dict)
    """By their place on the x axis."""
    x_end: float | None = None
    """The x axis runs from 0 to at least this."""


@dataclass(frozen=True)
class Plot:
    name: str
    """For its files."""
    title: str
    kind: Kind
    panels: list[Panel]
    caption: str
    source: str
    """Measured, emulated or modelled, and on what."""
    x_scale: str | None = None
    """linear or log. Without it, and likewise for y, the values decide."""
    y_scale: str | None = None

    @property
    def is_empty(self) -> bool:
        every = [series for panel in self.panels for series in panel.series]
        return not any(each.outages or any(y is not None for y in each.y) for each in every)

    @property
    def has_long_rows(self) -> bool:
        return any(len(row) > 16 for panel in self.panels for row in panel.rows)

    @property
    def is_wide(self) -> bool:
        """It takes a page's width, and not a column's."""
        return len(self.panels) > 1 or self.has_long_rows


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def some_of(panels: Sequence[Item]) -> tuple[list[Item], str]:
    """As many as fit, spread evenly, and what the caption must then say."""
    if len(panels) <= MOST_PANELS:
        return list(panels), ""
    places = (round(n * (len(panels) - 1) / (MOST_PANELS - 1)) for n in range(MOST_PANELS))
    return [panels[place] for place in places], f" {MOST_PANELS} of {len(panels)} panels are shown."
