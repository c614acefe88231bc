"""A run's samples, on the time axis of the measurements that ran together."""

from collections.abc import Iterator

from msgspec.structs import replace

from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.experiment.experiment import Experiment
from hoplab.model.results.trial import TrialResult
from hoplab.model.wire.payloads import samples_in
from hoplab.model.wire.results import Sample
from hoplab.output.bundle.contents import Contents


def samples_by_batch(contents: Contents) -> Iterator[tuple[TrialResult, str, list[Sample]]]:
    """Each batch's samples, with their trial and their role."""
    experiment = Experiment.stored(contents.result.experiment)
    for trial in contents.result.trials:
        steps = enumerate(experiment.point_of(trial.index).measure, FIRST_MEASUREMENT_STEP)
        delays = {n: step.delay_seconds for n, step in steps if step.delay_seconds}
        for role, signed in contents.batches(trial.index):
            samples = samples_in(signed.payload)
            if delays:
                samples = [replace(each, time_s=each.common_time_s(delays)) for each in samples]
            if samples:
                yield trial, role, samples
