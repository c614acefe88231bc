"""The operations of a benchmark of cryptography, with a column for each trial."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from hoplab.kinds.measurements import figures_of
from hoplab.kinds.measurements.benchmark.figures import CryptoFigures
from hoplab.model.results.trial import TrialResult
from hoplab.output.terminal.console import section

_MOST_TRIALS = 10


def benchmark_tables(trials: Sequence[TrialResult]) -> Iterator[RenderableType]:
    shown = [trial for trial in trials if trial.is_believable][:_MOST_TRIALS]
    medians: dict[int, dict[tuple[str, str], dict[int, float | None]]] = defaultdict(dict)
    for trial in shown:
        for index, measurement in enumerate(trial.measurements):
            if isinstance(own := figures_of(measurement), CryptoFigures) and not own.has_columns:
                for row in [] if measurement.error else own.operations:
                    by_trial = medians[index].setdefault((row.scheme, row.title), {})
                    by_trial[trial.index] = row.ms.median
    titles = ["scheme", "operation", *(f"trial {trial.index}" for trial in shown)]
    for index, operations in medians.items():
        rows = ([*names, *(each.get(t.index) for t in shown)] for names, each in operations.items())
        yield from section(f"Operations: measure[{index}], medians in ms", titles, 2, rows)
