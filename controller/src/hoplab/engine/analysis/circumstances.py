"""What really ran where the experiment left it open: the tool, and the congestion control."""

from collections import defaultdict
from collections.abc import Collection

from hoplab.experiment.experiment import Experiment
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.traffic import congestion
from hoplab.kinds.measurements.traffic.http import Http
from hoplab.kinds.measurements.traffic.tcp import Tcp
from hoplab.model.results.run import RunResult
from hoplab.model.results.trial import MeasurementResult


def of_result(result: MeasurementResult) -> dict[str, str]:
    kind = MEASUREMENTS.get(result.type)
    return kind.circumstances_in(result.model_extra or {}) if kind and not result.error else {}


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
    """For a replay: with the congestion control that the run recorded, where that is not today's
    default. The agents of `outdated` roles cannot be told one."""
    ran: dict[tuple[int, int], set[str | None]] = defaultdict(set)
    for trial in run.trials:
        for place, result in enumerate(trial.measurements):
            recorded = (result.model_extra or {}).get("congestion_control")
            ran[trial.index // experiment.most_repeats, place].add(recorded)

    def pinned(step: Measurement, used: set[str | None]) -> Measurement:
        names = used - {None, congestion.OF_THE_AGENTS_TCP}
        if not isinstance(step, Tcp | Http) or step.congestion or len(names) != 1:
            return step
        is_kept = names != {congestion.DEFAULT} and not {step.source, step.to} & {*outdated}
        return step.model_copy(update={"congestion": names.pop()}) if is_kept else step

    points = [
        point.model_copy(
            update={"measure": [pinned(s, ran[n, i]) for i, s in enumerate(point.measure)]}
        )
        for n, point in enumerate(experiment.points)
    ]
    return experiment.model_copy(update={"points": points})
