"""Plots of a benchmark of cryptography, as in Stini, Baselt and Mauve's report."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hoplab.kinds.measurements.benchmark.figures import CryptoFigures
from hoplab.kinds.measurements.benchmark.operations import Operation
from hoplab.output.cases import Case, RunCases, source_of
from hoplab.output.paper.plot import MOST_SERIES, Kind, Panel, Plot, Series, chunks, some_of
from hoplab.output.paper.sample_plots import edges_of, fill_cdf, fill_histogram, pool
from hoplab.output.paper.time_plots import Samples, fill_trace

_KINDS: dict[Kind, tuple[str, str, str]] = {
    "cdf": ("cumulative distribution", "Time (ms)", "Share of samples"),
    "histogram": ("histogram", "Time (ms)", "Share of samples"),
    "trace": ("course in time", "Time into the benchmark (s)", "Time (ms)"),
}


def benchmark_plots(sweep: RunCases, samples: Samples) -> Iterator[Plot]:
    benchmarks = [
        (case, own, own.scenario)
        for cases in sweep.by_type.values()
        for case in cases
        if isinstance(own := case.first_figures, CryptoFigures)
        and own.scenario
        and len(own.operations) > 3
    ]
    for place, (case, found, state) in enumerate(some_of(benchmarks)[0], 1):
        name, source = f"crypto-{place}", source_of([case])
        scenario = f"The node was {state.load}, on {state.power}, with radios {state.radios}."
        by_operation: dict[str, list[Operation]] = defaultdict(list, sign=[], verify=[])
        for row in found.operations:
            by_operation[row.operation].append(row)
        hashing = by_operation.pop("hash", [])
        parts, omitted = some_of(
            [part for rows in by_operation.values() for part in chunks(rows, MOST_SERIES)]
        )
        for kind, (title, *labels) in _KINDS.items():
            panels = [
                Panel(
                    part[0].operation,
                    labels[0],
                    labels[1],
                    _series(kind, case, list(part), samples),
                )
                for part in parts
            ]
            yield Plot(
                f"{name}-{kind}",
                f"Each operation: {title}",
                kind,
                panels,
                scenario + omitted,
                source,
            )
        yield Plot(
            f"{name}-hashing",
            "Hashing against size",
            "lines",
            [_hashing(hashing)],
            f"Medians. {scenario}",
            source,
        )
        names = [row.scheme for row in found.ratios]
        panels = [
            Panel("", label, "", [Series("", y=[getattr(row, key) for row in found.ratios])], names)
            for key, label in (
                ("inner", "Verifying to signing"),
                ("outer", "Signing, to the family's shortest key"),
            )
        ]
        yield Plot(
            f"{name}-ratios",
            "Inner and outer ratios",
            "dots",
            panels,
            f"Of medians. {scenario}",
            source,
        )


def _series(kind: Kind, case: Case, rows: list[Operation], samples: Samples) -> list[Series]:
    pools = [pool(samples, case, row.metric) for row in rows]
    series, edges = [Series(row.scheme) for row in rows], edges_of(np.concatenate(pools))
    for row, values, each in zip(rows, pools, series, strict=True):
        if kind == "cdf":
            fill_cdf({case: values}, case, each)
        elif kind == "histogram":
            fill_histogram({case: values}, edges, case, each)
        else:
            fill_trace(samples, row.metric, 1, case, each)
    return series


def _hashing(rows: list[Operation]) -> Panel:
    lines = {row.scheme: Series(row.scheme) for row in rows}
    for row in sorted(rows, key=lambda row: row.size or 0):
        lines[row.scheme].x.append(row.size or 0)
        lines[row.scheme].y.append(row.ms.median)
    return Panel("", "Size (bytes)", "Time (ms)", list(lines.values()))
