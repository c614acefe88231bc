"""Samples against the time since their measurements' common start."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from uuid import UUID

import numpy as np

from hoplab.kinds.measurements.probing.probes import Probing
from hoplab.kinds.measurements.traffic.figures import FlowFigures
from hoplab.kinds.measurements.traffic.iperf import IperfFlow
from hoplab.model.units import SECOND
from hoplab.output.cases import Case, RunCases, source_of
from hoplab.output.paper.plot import MOST_PANELS, MOST_SERIES, Panel, Plot, Series, chunks, some_of

Samples = dict[tuple[UUID, int, int, str], np.ndarray]
"""By run, trial, measurement and metric: rows of time, value and length. What was lost is NaN."""
GOODPUT = "received_bps"
_MOST_POINTS = 1000
_LOST_IN_AN_OUTAGE, _MOST_OUTAGES = 3, 50


def has_goodput(case: Case) -> bool:
    return issubclass(case.step.figures, FlowFigures)


def _rows(samples: Samples, case: Case, metric: str) -> list[list[float]]:
    rows: list[list[float]] = samples[
        case.run.id, case.trials[0].index, case.index, metric
    ].tolist()
    return sorted(rows, key=lambda row: row[0])


def fill_trace(samples: Samples, metric: str, scale: float, case: Case, series: Series) -> None:
    found = _rows(samples, case, metric)
    for part in chunks(found, len(found) // _MOST_POINTS + 1):
        # Thinning keeps each stretch's extremes, so that no spike goes missing.
        known = sorted((value, time) for time, value, _ in part if not math.isnan(value))
        ends = sorted({(time, value) for value, time in known[:1] + known[-1:]})
        series.x += [time for time, _ in ends] or [part[0][0]]
        series.y += [value * scale for _, value in ends] or [None]
    runs = (list(run) for lost, run in groupby(found, lambda row: math.isnan(row[1])) if lost)
    longest = sorted((run for run in runs if len(run) >= _LOST_IN_AN_OUTAGE), key=len)
    for run in sorted(longest[-_MOST_OUTAGES:]):
        first, last = run[0][0], run[-1][0]
        series.outages.append((first, last + (last - first) / (len(run) - 1)))


def fill_goodput(samples: Samples, case: Case, series: Series) -> None:
    """A rate over a sliver of time is noise, so such an interval joins the one before."""
    found = [row for row in _rows(samples, case, GOODPUT) if not math.isnan(row[1])]
    usual = max(length for *_, length in found[:-1] or found) if found else 0
    usual *= len(found) // _MOST_POINTS + 1
    merged: list[list[float]] = []
    for start, rate, length in found:
        if merged and min(length if start == found[-1][0] else usual, merged[-1][2]) < usual / 2:
            merged[-1][1:] = merged[-1][1] + rate * length, merged[-1][2] + length
        else:
            merged.append([start, rate * length, length])
    merged = [row for row in merged if row[2]]
    series.x = [start for start, *_ in merged]
    series.y = [bits / length / 1e6 for _, bits, length in merged]
    series.holds_until = merged[-1][0] + merged[-1][2] if merged else None


def in_time(panel: Panel, cases: Sequence[Case]) -> Panel:
    """With an axis that lasts as long as the measurements, and the events during them."""
    events: dict[float, dict[str, None]] = defaultdict(dict)
    for case in cases:
        group = next(group for group in case.point.groups if case.index in group)
        for step in (case.point.measure[place] for place in group):
            for phase in case.point.phases_of(step):
                events[step.delay_seconds + phase.at / SECOND][phase.news] = None
    timed = (case.step for case in cases if isinstance(case.step, Probing | IperfFlow))
    end = max((step.delay_seconds + step.expected_seconds for step in timed), default=None)
    return replace(panel, events={at: "; ".join(news) for at, news in events.items()}, x_end=end)


def _name(case: Case) -> str:
    own = [word for name, word in case.factors.items() if not name.startswith("$")]
    return " ".join([*[case.step.type] * (not case.step.name), ", ".join(own)]).strip()


def together_plots(sweep: RunCases, samples: Samples) -> Iterator[Plot]:
    """One for each set of measurements that ran at the same time."""
    cases = {(case.number, case.index): case for each in sweep.by_type.values() for case in each}
    groups = [
        [cases[number, place] for place in group]
        for number in sweep.succeeded
        for group in sweep.experiment.points[number].groups
        if len(group) > 1
    ]
    shown, _ = some_of(groups)
    for place, group in enumerate(shown, 1):
        panels = []
        for label, members in (
            ("Goodput (Mbit/s)", [case for case in group if has_goodput(case)]),
            ("RTT (ms)", [case for case in group if isinstance(case.step, Probing)]),
        ):
            for part in chunks(members, MOST_SERIES):
                series = [Series(_name(case)) for case in part]
                for case, each in zip(part, series, strict=True):
                    if has_goodput(case):
                        fill_goodput(samples, case, each)
                    else:
                        fill_trace(samples, "rtt_ms", 1, case, each)
                panels.append(in_time(Panel("", "Time (s)", label, series), group))
        caption = "The first repetition that succeeded. An outage is shaded."
        caption += f" Only {MOST_PANELS} panels are shown." * (len(panels) > MOST_PANELS)
        caption += f" {len(shown)} of {len(groups)} such sets are drawn." * (
            len(groups) > len(shown)
        )
        point = sweep.label(group[0].point.params)
        title = "At the same time" + f": {point}" * bool(point)
        yield Plot(
            f"together-{place}",
            title,
            "together",
            panels[:MOST_PANELS],
            caption,
            source_of(group),
        )
