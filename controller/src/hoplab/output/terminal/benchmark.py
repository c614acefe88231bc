"""The operations of a benchmark of cryptography, with a column for each trial."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from hoplab.model.results.trial import MeasurementResult, TrialResult
from hoplab.output.details import operation_name
from hoplab.output.terminal.console import section

_MOST_TRIALS = 10


def lists_schemes(measurement: MeasurementResult) -> bool:
    """Then it has no one time for signing, and its figures are in `operations`."""
    found = measurement.model_extra or {}
    return bool(found.get("operations") and found.get("schemes") and not measurement.error)


def benchmark_tables(trials: Sequence[TrialResult]) -> Iterator[RenderableType]:
    shown = [trial for trial in trials if trial.is_believable][:_MOST_TRIALS]
    medians: dict[int, dict[tuple[str, str], dict[int, float | None]]] = defaultdict(dict)
    for trial in shown:
        for index, measurement in enumerate(trial.measurements):
            if lists_schemes(measurement):
                for row in measurement.model_dump()["operations"]:
                    by_trial = medians[index].setdefault((row["scheme"], operation_name(row)), {})
                    by_trial[trial.index] = row["ms"]["median"]
    titles = ["scheme", "operation", *(f"trial {trial.index}" for trial in shown)]
    for index, operations in medians.items():
        rows = ([*names, *(each.get(t.index) for t in shown)] for names, each in operations.items())
        yield from section(f"Operations: measure[{index}], medians in ms", titles, 2, rows)
