"""Runs as cases, each one measurement at one point of the sweep."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

from hoplab.engine.analysis.summary import RunFigures, distinctions
from hoplab.experiment.experiment import Point
from hoplab.experiment.variables import conditions_of, hops_of
from hoplab.kinds.measurements import columns_of, figures_of
from hoplab.kinds.measurements.base import Between, Measurement
from hoplab.model.problems import describe
from hoplab.model.results.figures import NUMBER, Column, Figures
from hoplab.model.results.run import RunResult
from hoplab.model.results.trial import MeasurementResult, TrialResult
from hoplab.model.statistics import SPREAD
from hoplab.output.remarks import settled_params

ENDS, RUN = "ends", "run"
"""Factors beside those of the sweep and of the measurement's keys."""
_MOST_PAIRS = 4


@dataclass(frozen=True, eq=False)
class Case:
    run: RunResult
    figures: RunFigures
    numbers: tuple[int, ...]
    """Its point, and others at which the measurement is taken in the same way."""
    indices: tuple[int, ...]
    """Its measurement, and others that differ from it only in their two roles."""
    trials: list[TrialResult]
    """Those that succeeded."""
    factors: dict[str, str]
    """What sets it apart: the sweep's values by `$name`, and the measurement's own settings."""

    @property
    def number(self) -> int:
        return self.numbers[0]

    @property
    def index(self) -> int:
        return self.indices[0]

    @property
    def point(self) -> Point:
        return self.figures.experiment.points[self.number]

    @property
    def step(self) -> Measurement:
        return self.point.measure[self.index]

    @property
    def results(self) -> list[MeasurementResult]:
        return [trial.measurements[index] for trial in self.trials for index in self.indices]

    @property
    def first_figures(self) -> Figures:
        return figures_of(self.trials[0].measurements[self.index])

    @property
    def hops(self) -> int | None:
        each = {hops_of(self.point, index) for index in self.indices}
        return each.pop() if len(each) == 1 else None

    def values(self, figure: str, join: Callable[[list[float]], float] = fmean) -> list[float]:
        """One for each trial that has the figure. `join` makes one of those of its pairs."""
        by_trial: dict[tuple[int, int], list[float]] = defaultdict(list)
        for number in self.numbers:
            for index in self.indices:
                for repeat, value in self.figures.series(number, index, figure).items():
                    by_trial[number, repeat].append(value)
        return list(map(join, by_trial.values()))

    def trial_values(self, figure: str) -> list[float]:
        """Of a figure of the whole trial."""
        return [v for n in self.numbers for v in self.figures.series(n, None, figure).values()]

    def label(self, without: Sequence[str] = ()) -> str:
        kept = (word for name, word in self.factors.items() if name not in without)
        return ", ".join(kept) or self.step.name or self.point.protocol.type


def _own_words(step: Measurement, differing: Mapping[str, str]) -> dict[str, str]:
    """For a legend, of the settings in which a measurement differs from others of its type."""
    words = {key: word for key, word in differing.items() if key not in ("from", "to", "alongside")}
    if "delay" in words:
        words["delay"] = f"after {words['delay'].removeprefix('delay=')}"
    if isinstance(step, Between) and differing.keys() & {"from", "to"}:
        words = {ENDS: f"{step.source} to {step.to}"} | words
    return words or ({"alongside": "alongside"} if "alongside" in differing else {})


class RunCases:
    def __init__(self, run: RunResult) -> None:
        self.run, self.figures = run, RunFigures.of(run)
        self.experiment = self.figures.experiment
        self._settled = settled_params(run.trials) if run.trials else {}
        self.succeeded: dict[int, list[TrialResult]] = defaultdict(list)
        for trial in run.trials:
            if trial.status == "succeeded":
                self.succeeded[self.experiment.place_of(trial.index)[0]].append(trial)
        self.by_type: dict[str, list[Case]] = defaultdict(list)
        for number, trials in self.succeeded.items():
            point = self.experiment.points[number]
            for index, own in enumerate(distinctions(point.measure)):
                factors = self.factors(point.params) | _own_words(point.measure[index], own)
                case = Case(run, self.figures, (number,), (index,), trials, factors)
                self.by_type[case.step.type].append(case)

    @property
    def of_trials(self) -> list[Case]:
        """One for each point, to stand for the figures of its whole trials."""
        firsts = (case for cases in self.by_type.values() for case in cases if case.index == 0)
        return [replace(case, factors=self.factors(case.point.params)) for case in firsts]

    def factors(self, params: Mapping[str, Any]) -> dict[str, str]:
        def word(name: str, value: Any) -> str:
            if isinstance(value, Mapping):
                settled = self._settled.get(name, {})
                return describe({key: item for key, item in value.items() if key not in settled})
            is_a_name = isinstance(value, str) and not value[:1].isdigit()
            is_named = name in self.experiment.points[0].named
            return str(value) if is_a_name or is_named else f"{name}={describe(value)}"

        return {f"${name}": word(name, value) for name, value in params.items()}

    def label(self, params: Mapping[str, Any]) -> str:
        return ", ".join(self.factors(params).values())


def _groups(cases: Iterable[Case], key: Callable[[Case], object]) -> Iterator[list[Case]]:
    found: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        found[case.run.id, key(case)].append(case)
    return iter(found.values())


def _shared_factors(cases: Sequence[Case]) -> dict[str, str]:
    first = cases[0].factors.items()
    return {name: word for name, word in first if all(c.factors.get(name) == word for c in cases)}


def pooled(cases: Sequence[Case]) -> list[Case]:
    """Points that differ only in what a measurement does not use are repetitions of it."""
    points = {id(case.point): case.point for case in cases}
    conditions = functools.cache(lambda key: conditions_of(points[key]))
    return [
        replace(
            alike[0],
            numbers=tuple(number for case in alike for number in case.numbers),
            trials=[trial for case in alike for trial in case.trials],
            factors=_shared_factors(alike),
        )
        for alike in _groups(cases, lambda case: conditions(id(case.point))[case.index])
    ]


def pairs_joined(cases: Sequence[Case]) -> list[Case]:
    """Many measurements of a point that differ only in their roles become one."""

    def all_else(case: Case) -> object:
        return case.numbers, case.step.model_dump_json(exclude={"source", "to", "alongside"})

    def joined(alike: list[Case]) -> list[Case]:
        if len(alike) <= _MOST_PAIRS or not isinstance(alike[0].step, Between):
            return alike
        factors = _shared_factors(alike) | {ENDS: f"mean of {len(alike)} pairs"}
        return [replace(alike[0], indices=tuple(case.index for case in alike), factors=factors)]

    return [case for alike in _groups(cases, all_else) for case in joined(alike)]


def columns_for(cases: Sequence[Case]) -> tuple[Column, ...]:
    return columns_of([result for case in cases for result in case.results])


def source_of(cases: Sequence[Case]) -> str:
    virtual = {node.virtual for case in cases for node in case.run.nodes.values()}
    nodes = " and ".join(sorted("virtual" if each else "real" for each in virtual))
    words = sorted({result.source for case in cases for result in case.results})
    touched = any(trial.by_hand for case in cases for trial in case.trials)
    return f"{' and '.join(words)} on {nodes} nodes".capitalize() + ", touched by hand" * touched


class Spread(NamedTuple):
    """A metric of which a measurement has many samples."""

    metric: str
    figure: str
    """Without the statistic's name."""
    title: str
    label: str


def spreads(cases: Sequence[Case]) -> list[Spread]:
    found = {}
    for column in columns_for(cases):
        if column.path[-1] in SPREAD:
            *_, metric, _ = column.path
            figure, title = column.figure.rpartition(".")[0], column.title
            unit = (cases[0].step.figures.unit_of(column.figure) or NUMBER).symbol
            if figure == metric or column.path[-1] != "mean":
                found[figure] = Spread(
                    metric, figure, title, f"{title} ({unit})" if unit else title
                )
    return list(found.values())
