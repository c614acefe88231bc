"""Figures across repetitions: intervals, differences from the baseline, and expectations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from hoplab.engine.analysis.intervals import estimate, estimate_level, is_narrow
from hoplab.engine.analysis.metric_keys import MetricKeys
from hoplab.experiment.expect import LEAST_REPEATS_BEFORE_STOPPING, Expectation, Selector, matches
from hoplab.experiment.experiment import Experiment
from hoplab.kinds.measurements.base import Measurement
from hoplab.model.problems import describe
from hoplab.model.results.figures import Column, Unit
from hoplab.model.results.run import RunResult
from hoplab.model.results.summary import Estimate, ExpectationResult, FigureSummary
from hoplab.model.results.trial import Outcome
from hoplab.model.results.versions import ANALYSIS
from hoplab.model.section import fold

Series = dict[int, float]
"""By repetition."""


def look_up(data: Any, figure: str) -> float | None:
    """Follows a dotted path. In a list, a word keeps the items that hold it, for their mean."""
    if isinstance(data, Mapping):
        # Roles may have dots, so a key can span several parts, and one key can start another.
        parts = figure.split(".")
        for count in range(len(parts), 0, -1):
            head, rest = ".".join(parts[:count]), ".".join(parts[count:])
            keys = [head] if head in data else [key for key in data if fold(key) == fold(head)]
            if keys and (found := look_up(data[keys[0]], rest)) is not None:
                return found
        return None
    if isinstance(data, list):
        parts, items = figure.split("."), [item for item in data if isinstance(item, Mapping)]
        for count in range(len(parts) - 1, 0, -1):
            if kept := [item for item in items if ".".join(parts[:count]) in item.values()]:
                return look_up(kept, ".".join(parts[count:]))
        values = [value for item in data if (value := look_up(item, figure)) is not None]
        return fmean(values) if values else None
    return float(data) if isinstance(data, int | float) and not figure else None


def paired(series: Series, baseline: Series) -> list[float]:
    return [value - baseline[repeat] for repeat, value in series.items() if repeat in baseline]


def distinctions(measure: Sequence[Measurement]) -> list[dict[str, str]]:
    """For each, by key: the settings in which it differs from others of its type."""
    steps = [step.model_dump(mode="json") for step in measure]

    def words(index: int, own: dict[str, Any]) -> dict[str, str]:
        alike = [step for step in steps if step["type"] == own["type"]]
        if name := own.get("name"):
            is_shared = sum(step.get("name") == name for step in steps) > 1
            return {"name": name} | ({"": f"[{index}]"} if is_shared else {})
        differing = (
            key for key, value in own.items() if any(other.get(key) != value for other in alike)
        )
        place = {"": f"[{index}]"} if alike.count(own) > 1 else {}
        return {key: f"{key}={describe(own[key])}" for key in differing} | place

    return [words(index, own) for index, own in enumerate(steps)]


def labels(measure: Sequence[Measurement]) -> list[str]:
    named = zip(measure, distinctions(measure), strict=True)
    return [" ".join([*[step.type] * (not step.name), *words.values()]) for step, words in named]


class RunFigures:
    """Only trials that succeeded count."""

    def __init__(
        self, experiment: Experiment, outcomes: Mapping[int, Outcome], analysis: int = ANALYSIS
    ) -> None:
        self.experiment, self._analysis = experiment, analysis
        self._outcomes: dict[int, dict[int, dict[str, Any]]] = defaultdict(dict)
        self._metric_keys = MetricKeys()
        for index, outcome in outcomes.items():
            self.add(index, outcome)

    @classmethod
    def of(cls, run: RunResult) -> "RunFigures":
        return cls(
            Experiment.stored(run.experiment), {t.index: t for t in run.trials}, run.analysis
        )

    def add(self, index: int, outcome: Outcome) -> None:
        if outcome.status == "succeeded":
            point, repeat = self.experiment.place_of(index)
            self._outcomes[point][repeat] = outcome.model_dump(
                include={"measurements", "nodes", "ledger", "energy", "routing"}
            )
            self._metric_keys.add(point, self._outcomes[point][repeat]["measurements"])

    @property
    def warnings(self) -> list[str]:
        return list(self._metric_keys.warnings())

    def series(self, point: int, measurement: int | None, figure: str) -> Series:
        def value(outcome: dict[str, Any]) -> float | None:
            within = outcome if measurement is None else outcome["measurements"][measurement]
            return look_up(within, figure)

        if self._metric_keys.would_merge(point, measurement, figure):
            return {}
        values = {repeat: value(outcome) for repeat, outcome in self._outcomes[point].items()}
        return {repeat: value for repeat, value in values.items() if value is not None}

    def level(self, values: Sequence[float], unit: Unit | None = None) -> Estimate:
        """A run of an earlier analysis keeps the intervals that it was published with."""
        return estimate_level(values, unit) if self._analysis > 1 else estimate(values)

    def columns(self, *places: tuple[int, int]) -> tuple[Column, ...]:
        """Of measurements of one type, each given by its point and its place there."""
        results = (
            outcome["measurements"][index]
            for point, index in places
            for outcome in self._outcomes[point].values()
        )
        point, index = places[0]
        declared = self.experiment.points[point].measure[index].figures
        return declared.columns([declared.model_validate(each) for each in results])

    def picked(self, selector: Selector) -> Iterator[tuple[int, int | None]]:
        """Points, each with a measurement's place."""
        for number, point in enumerate(self.experiment.points):
            if matches(selector.where, point.params):
                yield from ((number, index) for index in selector.measurements(point.measure))

    def added(self, point: int, measurement: int | None, figure: str) -> list[float] | None:
        """None if the point has no baseline that takes the same type of measurement there."""
        if (base := self.experiment.baselines.get(point)) is None:
            return None
        ours, theirs = ([m.type for m in self.experiment.points[n].measure] for n in (point, base))
        if (
            measurement is not None
            and ours[measurement] not in theirs[measurement : measurement + 1]
        ):
            return None
        return paired(*(self.series(number, measurement, figure) for number in (point, base)))

    def summary(self) -> Iterator[FigureSummary]:
        points, baselines = self.experiment.points, self.experiment.baselines
        for number, point in enumerate(points):
            if not self._outcomes[number]:
                continue
            names = labels(point.measure)
            for index, step in enumerate(point.measure):
                for figure in (column.figure for column in self.columns((number, index))):
                    added = self.added(number, index, figure)
                    values = list(self.series(number, index, figure).values())
                    yield FigureSummary(
                        **dict(self.level(values, step.figures.unit_of(figure))),
                        params=point.params,
                        measurement=index,
                        label=names[index],
                        type=step.type,
                        figure=figure,
                        baseline=None if added is None else points[baselines[number]].params,
                        added=None if added is None else estimate(added),
                    )

    def expectations(self) -> Iterator[ExpectationResult]:
        """A figure that was not measured misses its expectation."""
        for place, expectation in enumerate(self.experiment.expect):
            figure, below, above = expectation.figure, expectation.below, expectation.above
            for point, index, values in self._tested(expectation):
                value = fmean(values) if values else None
                yield ExpectationResult(
                    expectation=place,
                    figure=f"added {figure}" if expectation.added else figure,
                    params=self.experiment.points[point].params,
                    measurement=index,
                    value=value,
                    below=below,
                    above=above,
                    met=value is not None
                    and (below is None or value <= below)
                    and (above is None or value >= above),
                )

    def _tested(self, expectation: Expectation) -> list[tuple[int, int | None, list[float]]]:
        """Points, each with a measurement's place and the values there."""
        picked, figure = list(self.picked(expectation)), expectation.figure
        if not expectation.added:
            return [(*at, list(self.series(*at, figure).values())) for at in picked]
        # A baseline adds nothing to itself. If only baselines are picked, nothing was tested.
        compared = [at for at in picked if at[0] in self.experiment.baselines] or picked
        found = [(at, self.added(*at, figure)) for at in compared]
        is_kept = self._analysis > 1
        return [(*at, values or []) for at, values in found if values is not None or is_kept]

    def are_narrow(self) -> bool:
        """As `until` asks."""
        if not (until := self.experiment.until):
            return False
        if until.figure:
            watched = [(*each, until.figure) for each in self.picked(Selector(figure=until.figure))]
        else:
            points = enumerate(self.experiment.points)
            places = ((n, index) for n, point in points for index in range(len(point.measure)))
            watched = [(*place, self.columns(place)[0].figure) for place in places]
        return all(is_narrow(list(self.series(*each).values()), until.within) for each in watched)

    def suffice_after(self, repeats: int) -> bool:
        # A few values agree by chance too often, which would make the intervals too narrow.
        least = max(self.experiment.repeat, LEAST_REPEATS_BEFORE_STOPPING)
        return repeats >= least and self.are_narrow()


def concluded(run: RunResult) -> RunResult:
    """The run with its summary and expectations, which follow from its trials alone."""
    figures = RunFigures.of(run)
    found: dict[str, object] = {"summary": list(figures.summary())}
    found["expectations"] = list(figures.expectations())
    return run.model_copy(update=found | {"warnings": [*run.warnings, *figures.warnings]})
