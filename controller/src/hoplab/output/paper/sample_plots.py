"""Plots of raw samples: distributions, and their course in time."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from uuid import UUID

import numpy as np

from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.output.bundle.contents import Contents
from hoplab.output.bundle.samples import samples_by_batch
from hoplab.output.cases import Case, source_of, spreads
from hoplab.output.paper.axis import axis_of
from hoplab.output.paper.plot import MOST_SERIES, Kind, Panel, Plot, Series, chunks, some_of
from hoplab.output.paper.time_plots import (
    GOODPUT,
    Samples,
    fill_goodput,
    fill_trace,
    has_goodput,
    in_time,
)

_MOST_POINTS = 1000
_BINS = 40
_WIDE = 30


def samples_of(*runs: Contents) -> Samples:
    flat: dict[tuple[UUID, int, int, str], array[float]] = defaultdict(lambda: array("d"))
    for contents in runs:
        for trial, _, samples in samples_by_batch(contents):
            for sample in samples:
                value = math.nan if sample.value is None else sample.value
                row = sample.time_s, value, sample.detail.get("seconds", 0)
                place = sample.step - FIRST_MEASUREMENT_STEP
                flat[contents.result.id, trial.index, place, sample.metric].extend(row)
    found = {key: np.frombuffer(rows).reshape(-1, 3) for key, rows in flat.items()}
    return defaultdict(lambda: np.empty((0, 3)), found)


def sample_plots(cases: Sequence[Case], samples: Samples) -> Iterator[Plot]:
    """Of one type of measurement."""
    kind, plot = cases[0].step.type, partial(_faceted, cases)
    # Joined pairs have no one course in time.
    in_turn = not any(case.indices[1:] for case in cases)
    for metric, _, title, label in spreads(cases):
        pooled = {case: pool(samples, case, metric) for case in cases}
        if not any(map(len, pooled.values())):
            continue
        edges = edges_of(np.concatenate(list(pooled.values())))
        caption = f"All {sum(map(len, pooled.values())):,} samples; what was lost is left out."
        yield plot(
            (f"{kind}-{metric}-cdf", f"{title}: cumulative distribution", caption),
            ("cdf", label, "Share of samples"),
            partial(fill_cdf, pooled),
        )
        yield plot(
            (f"{kind}-{metric}-histogram", f"{title}: histogram", caption),
            ("histogram", label, "Share of samples"),
            partial(fill_histogram, pooled, edges),
        )
        caption = "The first repetition that succeeded. A gap is a loss, and an outage is shaded."
        if in_turn:
            yield plot(
                (f"{kind}-{metric}-time-line", f"{title} over time", caption),
                ("trace", "Time (s)", label),
                partial(fill_trace, samples, metric, 1),
            )
    flows = (case for case in cases if has_goodput(case) and in_turn)
    if any(len(samples[c.run.id, c.trials[0].index, c.index, GOODPUT]) > 2 for c in flows):
        caption = "Goodput in each interval of the first repetition that succeeded."
        yield plot(
            (f"{kind}-time-line", f"{kind.upper()} over time", caption),
            ("trace", "Time (s)", "Goodput (Mbit/s)"),
            partial(fill_goodput, samples),
        )


def _faceted(
    cases: Sequence[Case],
    words: tuple[str, str, str],
    form: tuple[Kind, str, str],
    fill: Callable[[Case, Series], None],
) -> Plot:
    """A panel for each value of the sweep's axis."""
    (name, title, caption), (kind, *labels), axis = words, form, axis_of(cases)
    groups: dict[float | None, list[Case]] = defaultdict(list)
    for case in sorted(cases, key=axis.values.__getitem__) if axis else cases:
        groups[axis.values[case] if axis else None].append(case)
    parts = [
        (value, part) for value, group in groups.items() for part in chunks(group, MOST_SERIES)
    ]
    shown, omitted = some_of(parts)
    panels = []
    for value, part in shown:
        series = [Series(case.label(axis.replaces if axis else ())) for case in part]
        for case, each in zip(part, series, strict=True):
            fill(case, each)
        panel = Panel(f"{axis.label}: {value:g}" if axis else "", labels[0], labels[1], series)
        panels.append(in_time(panel, part) if kind == "trace" else panel)
    return Plot(name, title, kind, panels, caption + omitted, source_of(cases))


def pool(samples: Samples, case: Case, metric: str) -> np.ndarray:
    keys = ((case.run.id, t.index, index, metric) for t in case.trials for index in case.indices)
    every = np.concatenate([samples[key][:, 1] for key in keys])
    return np.sort(every[~np.isnan(every)])


def edges_of(values: np.ndarray) -> np.ndarray:
    if len(values) and values.max() > _WIDE * values.min() > 0:
        return np.geomspace(values.min(), values.max(), _BINS + 1)
    return np.histogram_bin_edges(values, _BINS)


def fill_cdf(pooled: dict[Case, np.ndarray], case: Case, series: Series) -> None:
    if count := len(values := pooled[case]):
        kept = np.unique(np.linspace(0, count - 1, _MOST_POINTS).round().astype(int))
        series.x, series.y = [values[0], *values[kept]], [0, *(kept + 1) / count]


def fill_histogram(
    pooled: dict[Case, np.ndarray], edges: np.ndarray, case: Case, series: Series
) -> None:
    counts, _ = np.histogram(pooled[case], edges)
    series.x, series.y = list(edges), list(counts / max(counts.sum(), 1))
