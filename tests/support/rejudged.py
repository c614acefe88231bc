"""A bundle's run as today's analysis judges it."""

from hoplab.engine.analysis.reports import BatchCache
from hoplab.engine.analysis.trial import judge, trial_data
from hoplab.experiment.experiment import Experiment
from hoplab.model.results.trial import TrialHead, TrialResult
from hoplab.model.results.versions import ANALYSIS
from hoplab.model.wire.results import Batch
from hoplab.output.bundle.verify import open_verified


def rejudged(bundle):
    with bundle.open("rb") as file:
        contents = open_verified(file, bundle.name)
        run, experiment = contents.result, Experiment.stored(contents.result.experiment)

        def again(trial):
            batches = {role: [] for role in run.nodes}
            for role, signed in contents.batches(trial.index):
                batches[role].append(
                    BatchCache().add(Batch.model_validate_json(signed.payload), None)
                )
            virtual = {role: node.virtual for role, node in run.nodes.items()}
            node_data = trial_data(experiment, contents.plans(trial.index), virtual, batches)
            point = experiment.point_of(trial.index)
            outcome = judge(point, node_data, trial.emulation and trial.emulation.air)
            head = {name: getattr(trial, name) for name in TrialHead.model_fields}
            return TrialResult(**head, **dict(outcome))

        return run.model_copy(update={"trials": [*map(again, run.trials)], "analysis": ANALYSIS})
