"""Runs as one tidy table: a row for each sample, or for each figure of each trial."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

import pyarrow

from hoplab.engine.analysis.flat import figures_of_measurement, figures_of_trial
from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.experiment.experiment import Experiment
from hoplab.model.problems import describe
from hoplab.model.results.run import RunResult
from hoplab.model.results.trial import TrialResult
from hoplab.model.wire.results import Sample
from hoplab.output.bundle.contents import Contents
from hoplab.output.bundle.samples import samples_by_batch
from hoplab.output.table import Array, Block, Coded, Row, Table, blocks_of

_OF_A_SAMPLE = {"metric": "string", "sequence": "int64", "time_s": "float64", "value": "float64"}


def _head(run: RunResult, trial: TrialResult, measurement: int | None) -> Row:
    params = {
        f"param_{name}": describe(value) if isinstance(value, Mapping | list) else value
        for name, value in trial.params.items()
    }
    known = [] if measurement is None else trial.measurements[measurement : measurement + 1]
    name = (known[0].model_extra or {}).get("name") if known else None
    return {
        "run": str(run.id),
        "name": run.name,
        "trial": trial.index,
        "repeat": trial.repeat,
        "status": trial.status,
        "protocol": trial.protocol["type"],
        **params,
        "measurement": measurement,
        "type": known[0].type if known else None,
        "source": known[0].source if known else None,
        **({"measurement_name": name} if name else {}),
        **({"by_hand": True} if trial.by_hand else {}),
        **({"tags": " ".join(run.tags)} if run.tags else {}),
    }


@dataclass(frozen=True)
class _Samples:
    """Of one batch."""

    heads: Mapping[int, Row]
    """By step."""
    samples: list[Sample]

    def __len__(self) -> int:
        return len(self.samples)

    def examples(self) -> Iterator[Row]:
        shapes = {(each.step, each.value is None, *each.detail): each for each in self.samples}
        for sample in shapes.values():
            row = self.heads[sample.step] | {key: getattr(sample, key) for key in _OF_A_SAMPLE}
            yield row | {key: value for key, value in sample.detail.items() if key not in row}

    def columns(self) -> dict[str, Coded | Array]:
        def column(key: str, kind: str) -> Array:
            return pyarrow.array(list(map(attrgetter(key), self.samples)), kind)

        details = pyarrow.array([sample.detail for sample in self.samples])
        own = {key: column(key, kind) for key, kind in _OF_A_SAMPLE.items()}
        metrics, steps = (
            own["metric"].dictionary_encode(),
            column("step", "int64").dictionary_encode(),
        )
        heads = [self.heads[step] for step in steps.dictionary.to_pylist()]
        return {
            **{field.name: details.field(field.name) for field in details.type},
            **{
                key: Coded([head.get(key) for head in heads], steps.indices)
                for key in set().union(*heads)
            },
            **own,
            "metric": Coded(metrics.dictionary.to_pylist(), metrics.indices),
        }


def sample_blocks(contents: Contents) -> Iterator[Block]:
    for trial, role, samples in samples_by_batch(contents):
        heads = {
            step: _head(contents.result, trial, step - FIRST_MEASUREMENT_STEP) | {"role": role}
            for step in {sample.step for sample in samples}
        }
        yield _Samples(heads, samples)


def figure_rows(contents: Contents) -> Iterator[Row]:
    experiment = Experiment.stored(contents.result.experiment)
    for trial in contents.result.trials:
        steps = experiment.point_of(trial.index).measure
        for index, (step, result) in enumerate(zip(steps, trial.measurements, strict=False)):
            head = _head(contents.result, trial, index)
            for figure, value in figures_of_measurement(step, result).items():
                yield head | {"figure": figure, "value": value, "role": None}
        head = _head(contents.result, trial, None)
        for role, figure, value in figures_of_trial(trial):
            yield head | {"figure": figure, "value": value, "role": role}


def figure_blocks(contents: Contents) -> Iterator[Block]:
    return blocks_of(figure_rows(contents))


def table_of(runs: Sequence[Contents], *, figures: bool = False) -> Table:
    blocks = figure_blocks if figures else sample_blocks
    return lambda: chain.from_iterable(map(blocks, runs))
