"""A run's samples, on the time axis of the measurements that ran together."""

from collections.abc import Iterator

from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.experiment.experiment import Experiment
from hoplab.model.results.trial import TrialResult
from hoplab.model.wire.results import OF_THE_PACKET_PATH, PlainSample, samples_in
from hoplab.output.bundle.contents import Contents


def every_sample(contents: Contents) -> Iterator[tuple[TrialResult, str, int, PlainSample]]:
    """Each with its trial, its role, and its measurement's place."""
    experiment = Experiment.stored(contents.result.experiment)
    for trial in contents.result.trials:
        point = experiment.point_of(trial.index)
        delays = {
            n: step.delay_seconds for n, step in enumerate(point.measure) if step.delay_seconds
        }
        for role, signed in contents.batches(trial.index):
            for sample in samples_in(signed.payload):
                place = sample["step"] - FIRST_MEASUREMENT_STEP
                if place in delays and OF_THE_PACKET_PATH not in sample["detail"]:
                    sample["time_s"] += delays[place]
                yield trial, role, place, sample
