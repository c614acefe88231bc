"""Plots of raw samples: distributions, and their course in time."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from hoplab.bundle.contents import Contents
from hoplab.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.report.paper.cases import Case, Sweep, axis_of, spreads
from hoplab.report.paper.plot import MOST_SERIES, Kind, Panel, Plot, Series, chunks, some_of
from hoplab.wire.results import samples_in

Samples = dict[tuple[int, int, str], np.ndarray]
"""By trial, measurement and metric: rows of time and value. What was lost is NaN."""
_GOODPUT = "received_bps"
_MOST_POINTS = 1000
_BINS = 40
_WIDE = 30


def samples_of(contents: Contents) -> Samples:
    flat: dict[tuple[int, int, str], array[float]] = defaultdict(lambda: array("d"))
    for trial in contents.result.trials:
        for _, signed in contents.batches(trial.index):
            for sample in samples_in(signed.payload):
                key = trial.index, sample["step"] - FIRST_MEASUREMENT_STEP, sample["metric"]
                value = sample["value"]
                flat[key].extend((sample["time_s"], math.nan if value is None else value))
    found = {key: np.frombuffer(pairs).reshape(-1, 2) for key, pairs in flat.items()}
    return defaultdict(lambda: np.empty((0, 2)), found)


def sample_plots(sweep: Sweep, samples: Samples) -> Iterator[Plot]:
    for kind, cases in sweep.by_type.items():
        plot = partial(_faceted, sweep, cases)
        for metric, _, title, label in spreads(sweep, cases):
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
            caption = "The first repetition that succeeded. A gap is a loss."
            yield plot(
                (f"{kind}-{metric}-time-line", f"{title} over time", caption),
                ("trace", "Time (s)", label),
                partial(fill_trace, samples, metric, 1),
            )
        if any(len(samples[case.trials[0].index, case.index, _GOODPUT]) > 2 for case in cases):
            caption = "Goodput in each second of the first repetition that succeeded."
            yield plot(
                (f"{kind}-time-line", f"{kind.upper()} over time", caption),
                ("trace", "Time (s)", "Goodput (Mbit/s)"),
                partial(fill_trace, samples, _GOODPUT, 1e-6),
            )


def _faceted(
    sweep: Sweep,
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
        panels.append(Panel(f"{axis.label}: {value}" if axis else "", labels[0], labels[1], series))
    return Plot(name, title, kind, panels, caption + omitted, sweep.source(cases))


def pool(samples: Samples, case: Case, metric: str) -> np.ndarray:
    every = np.concatenate([samples[t.index, case.index, metric][:, 1] for t in case.trials])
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


def fill_trace(samples: Samples, metric: str, scale: float, case: Case, series: Series) -> None:
    found = sorted(
        samples[case.trials[0].index, case.index, metric].tolist(), key=lambda each: each[0]
    )
    for part in chunks(found, len(found) // _MOST_POINTS + 1):
        # Thinning keeps each stretch's extremes, so that no spike goes missing.
        known = sorted((value, time) for time, value in part if not math.isnan(value))
        ends = sorted({(time, value) for value, time in known[:1] + known[-1:]})
        series.x += [time for time, _ in ends] or [part[0][0]]
        series.y += [value * scale for _, value in ends] or [None]
