"""Plots as SVG and PDF, sized for a paper's column or page."""

import contextlib
import functools
import io
import math
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hoplab.errors import printable
from hoplab.output.paper.plot import Kind, Panel, Plot, Range, Series

Form = Literal["svg", "pdf"]
# Okabe and Ito's colours, which differ for colour-blind readers too. Marks tell them apart in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c")
_MARKS, _DASHES = "os^Dv<>P", ("-", "--", "-.", ":")
_FALLBACK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Droid Sans Fallback", "Symbola")
_WIDE = 30
_MOST_LABELS = 20
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "hoplab",
    # A dollar sign in a name is no formula.
    "text.parse_math": False,
    "text.usetex": False,
}
# Matplotlib's settings are global.
_DRAWING = threading.Lock()


class NotebookFigure(Figure):
    """A notebook shows it without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(written := io.BytesIO(), format="png", dpi=150)
        return written.getvalue()


@functools.cache
def _fonts() -> tuple[list[str], set[int]]:
    """Families, and the characters that they have."""
    installed = set(font_manager.get_font_names())
    families = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
    opened = (font_manager.get_font(font_manager.findfont(name)) for name in families)
    return families, {code for font in opened for code in font.get_charmap()}


def _words(form: Form, text: str, width: int) -> str:
    """A reader's browser finds a font for the SVG's text. A PDF names what no font here has."""
    text = printable(text)
    if form == "pdf":
        text = "".join(c if ord(c) in _fonts()[1] else f"[U+{ord(c):04X}]" for c in text)
    return textwrap.fill(text, width, max_lines=4, placeholder="…")


def _array(values: list[Any]) -> np.ndarray:
    return np.array(values, dtype=float)


def _ends(ranges: list[Range]) -> np.ndarray:
    return _array([each or (None, None) for each in ranges]).T


def _errors(series: Series) -> np.ndarray | None:
    return abs(_ends(series.intervals) - _array(series.y)) if any(series.intervals) else None


def _lines(axes: Axes, panel: Panel, series: Series, look: int) -> Any:
    if any(series.extremes):
        least, most = _ends(series.extremes)
        axes.fill_between(series.x, least, most, color=_COLOURS[look], alpha=0.13, linewidth=0)
    style: dict[str, Any] = {
        "color": _COLOURS[look],
        "marker": _MARKS[look],
        "capsize": 2,
        "elinewidth": 0.8,
    }
    return axes.errorbar(series.x, _array(series.y), _errors(series), **style)


def _trace(axes: Axes, panel: Panel, series: Series, look: int) -> Any:
    for start, end in series.outages:
        axes.axvspan(start, end, color=_COLOURS[look], alpha=0.12, linewidth=0)
    if series.holds_until is not None:
        edges = [*series.x, series.holds_until]
        return axes.stairs(_array(series.y), edges, baseline=None, color=_COLOURS[look], lw=1.2)
    return axes.plot(series.x, _array(series.y), ".-", color=_COLOURS[look], lw=0.7, ms=2)[0]


def _mark_time(axes: Axes, panel: Panel, words: Callable[[str, int], str]) -> None:
    for at, news in panel.events.items():
        axes.axvline(at, color="#555555", linewidth=0.6, linestyle="--")
        # More labels would only cover each other.
        if len(panel.events) <= _MOST_LABELS:
            style: dict[str, Any] = {"rotation": 90, "ha": "right", "va": "top", "fontsize": 6}
            axes.text(at, 0.98, words(news, 30), transform=axes.get_xaxis_transform(), **style)


def _cdf(axes: Axes, panel: Panel, series: Series, look: int) -> Any:
    y = _array(series.y)
    return axes.step(series.x, y, where="post", color=_COLOURS[look], ls=_DASHES[look % 4])[0]


def _histogram(axes: Axes, panel: Panel, series: Series, look: int) -> Any:
    return axes.stairs(_array(series.y), series.x, fill=True, color=_COLOURS[look], alpha=0.6)


def _dots(axes: Axes, panel: Panel, series: Series, look: int) -> Any:
    rows = range(len(panel.rows))
    if any(series.extremes):
        least, most = _ends(series.extremes)
        axes.hlines(rows, least, most, color=_COLOURS[look], alpha=0.2, linewidth=6)
    return axes.errorbar(
        _array(series.y), rows, xerr=_errors(series), fmt="o", color=_COLOURS[look], capsize=2
    )


def _place(panel: Panel, series: Series) -> int:
    return next(place for place, other in enumerate(panel.series) if other is series)


def _bars(axes: Axes, panel: Panel, series: Series, look: int) -> Any:
    height = 0.8 / len(panel.series)
    rows = np.arange(len(panel.rows)) - 0.4 + height * (_place(panel, series) + 0.5)
    whiskers: dict[str, Any] = {"xerr": _errors(series), "error_kw": {"elinewidth": 0.7}}
    return axes.barh(rows, _array(series.y), height, color=_COLOURS[look], **whiskers)


def _stack(axes: Axes, panel: Panel, series: Series, look: int) -> Any:
    left = _array([each.y for each in panel.series])[: _place(panel, series)].sum(axis=0)
    return axes.barh(range(len(panel.rows)), _array(series.y), 0.7, left, color=_COLOURS[look])


_PAINTERS: dict[Kind, Callable[[Axes, Panel, Series, int], Any]] = {
    "lines": _lines,
    "trace": _trace,
    "together": _trace,
    "cdf": _cdf,
    "histogram": _histogram,
    "dots": _dots,
    "bars": _bars,
    "stack": _stack,
}


def _scale(
    plot: Plot, axes: Axes, which: str, values: list[float | None], *, from_zero: bool
) -> None:
    """Unless it is chosen: logarithmic if the values span too much for the small ones to show."""
    known, axis = [value for value in values if value is not None], getattr(axes, f"{which}axis")
    chosen = plot.x_scale if which == "x" else plot.y_scale
    if known and (chosen == "log" if chosen else max(known) > _WIDE * min(known) > 0):
        axes.set(**{f"{which}scale": "log"})
        # Labels side by side need more room.
        if max(known) < (1000 if which == "y" else 100) * min(known):
            steps = (1, 2, 5) if which == "y" else (1, 3)
            axis.set_major_locator(ticker.LogLocator(subs=steps))
        axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(ticker.NullFormatter())
        # An interval that reaches below 0 has no place on it.
        axes.set(**{f"{which}lim": (min(known) / 1.6, max(known) * 1.6)})
    elif from_zero and known and min(known) >= 0:
        top = max(axis.get_view_interval()[1], max(known) * 1.06)
        axes.set(**{f"{which}lim": (0, top)})


def _scales(plot: Plot, axes: Axes, panels: list[Panel]) -> None:
    every = [series for panel in panels for series in panel.series]
    y = [v for s in every for v in (*s.y, *(end for ends in s.extremes for end in ends or ()))]
    x: list[float | None] = [value for series in every for value in series.x]
    if plot.kind in ("lines", "trace", "together"):
        _scale(plot, axes, "y", y, from_zero=True)
    if ends := [panel.x_end for panel in plot.panels if panel.x_end]:
        drawn = (series for panel in plot.panels for series in panel.series)
        axes.set_xlim(0, max(*ends, *(s.holds_until or max(s.x, default=0) for s in drawn)))
    if plot.kind == "lines" and all(float(value or 0).is_integer() for value in x):
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    if plot.kind in ("cdf", "histogram") or (
        plot.kind == "lines" and (plot.x_scale or min(filter(None, x), default=0) >= 1)
    ):
        _scale(plot, axes, "x", x, from_zero=False)
    if plot.kind == "stack":
        axes.use_sticky_edges = False
        axes.margins(x=0.03)
    if plot.kind == "dots" or (plot.kind == "bars" and plot.x_scale == "log"):
        _scale(plot, axes, "x", y, from_zero=True)


def _figure(plot: Plot, words: Callable[[str, int], str]) -> Figure:
    panels, longest = plot.panels, max((len(r) for p in plot.panels for r in p.rows), default=0)
    names = list(dict.fromkeys(s.label for panel in panels for s in panel.series if s.label))
    one_legend = len(names) <= len(_COLOURS)
    across = (
        1
        if plot.has_long_rows or not one_legend or plot.kind == "together"
        else 2
        if len(panels) == 4
        else min(len(panels), 3)
    )
    per_row = (
        0.1 + 0.1 * (len(panels[0].series) if plot.kind == "bars" else 1) + 0.12 * (longest > 44)
    )
    heights = [0.6 + per_row * len(p.rows) if p.rows else 2.3 for p in panels[::across]]
    width = 7 if plot.is_wide else 3.5
    letters = [min(len(name), 48) + 8 for name in names] or [1]
    fitting = len(names) if sum(letters) <= width * 15 else int(width * 15 // max(letters))
    columns = max(1, fitting)
    below = 0.2 * math.ceil(len(names) / columns) * one_legend
    figure = NotebookFigure((width, sum(heights) + below + 0.2), layout="constrained")
    grid = figure.add_gridspec(len(heights), across, height_ratios=heights)
    shares_y = plot.kind != "together"

    def alike(panel: Panel) -> list[Panel]:
        """Those that share its scales."""
        labels = panel.x_label, panel.y_label
        return [p for p in panels if (p.x_label, p.y_label) == labels] if shares_y else [panel]

    handles, drawn = dict[str, Any](), list[Axes]()
    for place, panel in enumerate(panels):
        earlier = list(zip(drawn, panels, strict=False))
        same_x = [(axes, other) for axes, other in earlier if other.x_label == panel.x_label]
        same_y = [axes for axes, other in same_x if other.y_label == panel.y_label and shares_y]
        axes = figure.add_subplot(
            grid[place],
            sharex=same_x[0][0] if same_x else None,
            sharey=same_y[0] if same_y and not panel.rows else None,
        )
        drawn.append(axes)
        own = {}
        for number, series in enumerate(panel.series):
            look = names.index(series.label) if series.label and one_legend else number
            own[words(series.label, 48)] = _PAINTERS[plot.kind](axes, panel, series, look)
        handles |= own
        _mark_time(axes, panel, words)
        axes.set(title=words(panel.title, 96 // across), xlabel=words(panel.x_label, 60))
        is_repeated = place % across and panel.y_label == panels[place - 1].y_label
        axes.set_ylabel("" if is_repeated else words(panel.y_label, 40))
        if panel.rows:
            axes.set_yticks(range(len(panel.rows)), [words(row, 44) for row in panel.rows])
            axes.set_ylim(len(panel.rows) - 0.4, -0.6)
            axes.grid(False, axis="y")
        if not one_legend:
            axes.legend(own.values(), own, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=7)
    for axes, panel in zip(drawn, panels, strict=True):
        _scales(plot, axes, alike(panel))
    if names and one_legend:
        place_below: dict[str, Any] = {"loc": "outside lower center", "ncols": columns}
        figure.legend(handles.values(), handles, **place_below)
    return figure


@contextlib.contextmanager
def _own_style() -> Iterator[None]:
    with _DRAWING, matplotlib.rc_context(), warnings.catch_warnings():
        # The user's matplotlibrc is for their own plots.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph")
        matplotlib.rcParams["font.family"] = [*_fonts()[0], "sans-serif"]
        yield


def as_figure(plot: Plot) -> Figure:
    with _own_style():
        figure = _figure(plot, functools.partial(_words, "svg"))
        # Ticks take their style when they are first drawn.
        figure.draw_without_rendering()
    return figure


def draw(plot: Plot, form: Form) -> bytes:
    written = io.BytesIO()
    undated = {"Date" if form == "svg" else "CreationDate": None}
    with _own_style():
        figure = _figure(plot, functools.partial(_words, form))
        figure.savefig(written, format=form, metadata=undated | {"Creator": "hoplab"})
    return written.getvalue()
