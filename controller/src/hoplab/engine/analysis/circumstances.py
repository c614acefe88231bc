"""What really ran where the experiment left it open: the tool, and the congestion control."""

from collections import defaultdict
from collections.abc import Collection

from hoplab.experiment.experiment import Experiment
from hoplab.kinds.measurements import figures_of
from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.interfaces import Replayable
from hoplab.model.results.figures import Figures
from hoplab.model.results.run import RunResult
from hoplab.model.results.trial import MeasurementResult


def of_result(result: MeasurementResult) -> dict[str, str]:
    return {} if result.error else figures_of(result).what_ran()


def of_run(run: RunResult) -> dict[str, dict[str, str]]:
    """By type of measurement, then by key: the values that it had."""
    seen: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for result in (result for trial in run.trials for result in trial.measurements):
        for key, value in of_result(result).items():
            seen[result.type][key].add(value)
    return {
        kind: {key: " or ".join(sorted(values)) for key, values in keys.items()}
        for kind, keys in seen.items()
    }


def as_it_ran(experiment: Experiment, run: RunResult, outdated: Collection[str]) -> Experiment:
    """For a replay: with the choices that the run recorded, where today's defaults differ. The
    agents of `outdated` roles cannot be told any."""
    ran: dict[tuple[int, int], list[Figures]] = defaultdict(list)
    for trial in run.trials:
        for place, result in enumerate(trial.measurements):
            ran[experiment.place_of(trial.index)[0], place].append(figures_of(result))

    def pinned(step: Measurement, results: list[Figures]) -> Measurement:
        return step.as_it_ran(results, outdated) if isinstance(step, Replayable) else step

    points = [
        point.model_copy(
            update={"measure": [pinned(s, ran[n, i]) for i, s in enumerate(point.measure)]}
        )
        for n, point in enumerate(experiment.points)
    ]
    return experiment.model_copy(update={"points": points})
