"""A run as cases, each one measurement at one point of the sweep, and the axis that they span."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hoplab.engine.analysis.summary import RunFigures, distinctions
from hoplab.experiment.experiment import Point
from hoplab.kinds.measurements import figures_of
from hoplab.kinds.measurements.base import Between, Measurement
from hoplab.model.problems import describe
from hoplab.model.results.figures import NUMBER, Column, Figures
from hoplab.model.results.run import RunResult
from hoplab.model.results.trial import MeasurementResult, TrialResult
from hoplab.model.statistics import SPREAD
from hoplab.output.remarks import settled_params


@dataclass(frozen=True, eq=False)
class Case:
    number: int
    point: Point
    index: int
    trials: list[TrialResult]
    """Those that succeeded."""
    factors: dict[str, str]
    """What sets it apart: the sweep's values by `$name`, and the measurement's own settings."""

    @property
    def step(self) -> Measurement:
        return self.point.measure[self.index]

    @property
    def results(self) -> list[MeasurementResult]:
        return [trial.measurements[self.index] for trial in self.trials]

    @property
    def first_figures(self) -> Figures:
        return figures_of(self.trials[0].measurements[self.index])

    def label(self, without: Sequence[str] = ()) -> str:
        kept = (word for name, word in self.factors.items() if name not in without)
        return ", ".join(kept) or self.point.protocol.type


@dataclass(frozen=True)
class Axis:
    label: str
    values: dict[Case, float]
    replaces: list[str]
    """The factors that it stands for."""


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
                case = Case(number, point, index, trials, self.factors(point.params) | own)
                self.by_type[case.step.type].append(case)

    def columns(self, cases: Sequence[Case]) -> tuple[Column, ...]:
        return self.figures.columns(*((case.number, case.index) for case in cases))

    def factors(self, params: Mapping[str, Any]) -> dict[str, str]:
        def word(name: str, value: Any) -> str:
            if isinstance(value, Mapping):
                settled = self._settled.get(name, {})
                return describe({key: item for key, item in value.items() if key not in settled})
            is_a_name = isinstance(value, str) and not value[:1].isdigit()
            return str(value) if is_a_name else f"{name}={describe(value)}"

        return {f"${name}": word(name, value) for name, value in params.items()}

    def label(self, params: Mapping[str, Any]) -> str:
        return ", ".join(self.factors(params).values())

    def source(self, cases: Sequence[Case]) -> str:
        virtual = {node.virtual for node in self.run.nodes.values()}
        nodes = " and ".join(sorted("virtual" if each else "real" for each in virtual))
        words = sorted({result.source for case in cases for result in case.results})
        return f"{' and '.join(words)} on {nodes} nodes".capitalize()


def _hops(case: Case) -> int | None:
    """Of its last path, which for Kerberos is that to the authority."""
    paths = case.step.paths
    has_one_way = isinstance(case.step, Between) or len(paths) == 1
    route = case.point.topology.route(*paths[-1]) if has_one_way else None
    return len(route) - 1 if route else None


def _speed(case: Case) -> float | None:
    """If all nodes move at one."""
    speeds = set((case.point.mobility and case.point.mobility.speed) or [])
    return speeds.pop() if len(speeds) == 1 else None


def _candidates(cases: Sequence[Case]) -> Iterator[tuple[str, set[str], dict[Case, Any]]]:
    """Each axis' label, the parts of a point that may change along it, and the cases' values."""
    for label in cases[0].step.axes:
        yield label, {"measure"}, {case: case.step.axes[label] for case in cases}
    yield "Hops", {"measure", "topology"}, {case: _hops(case) for case in cases}
    yield "Speed (m/s)", {"mobility"}, {case: _speed(case) for case in cases}
    for name in cases[0].point.params:
        yield name, set(Point.model_fields), {case: case.point.params[name] for case in cases}


def axis_of(cases: Sequence[Case]) -> Axis | None:
    """A number along which cases that are alike in all else can be joined by a line."""
    for label, may_change, values in _candidates(cases):
        distinct = set(map(repr, values.values()))
        if len(distinct) < 2 or not all(type(v) in (int, float) for v in values.values()):
            continue

        def follows(name: str, values: dict[Case, float] = values) -> bool:
            pairs = {(case.factors.get(name), value) for case, value in values.items()}
            return len(pairs) == len({word for word, _ in pairs}) == len(set(values.values()))

        replaces = [name for name in cases[0].factors if follows(name)]
        lines: dict[str, set[str]] = defaultdict(set)
        for case in cases:
            lines[case.label(replaces)].add(
                case.point.model_dump_json(exclude={"params", *may_change})
            )
        spots = {(case.label(replaces), value) for case, value in values.items()}
        alike = all(len(settings) == 1 for settings in lines.values())
        if alike and len(lines) < len(spots) == len(cases):
            return Axis(label, values, replaces)
    return None


class Spread(NamedTuple):
    """A metric of which a measurement has many samples."""

    metric: str
    figure: str
    """Without the statistic's name."""
    title: str
    label: str


def spreads(sweep: RunCases, cases: Sequence[Case]) -> list[Spread]:
    found = {}
    for column in sweep.columns(cases):
        if column.path[-1] in SPREAD:
            *_, metric, _ = column.path
            figure, title = column.figure.rpartition(".")[0], column.title
            unit = (cases[0].step.figures.unit_of(column.figure) or NUMBER).symbol
            if figure == metric or column.path[-1] != "mean":
                found[figure] = Spread(
                    metric, figure, title, f"{title} ({unit})" if unit else title
                )
    return list(found.values())
