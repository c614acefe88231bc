"""The number along which cases can be drawn."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hoplab.experiment.experiment import Point
from hoplab.experiment.variables import speed_of
from hoplab.model.units import DURATION, RATE, SECOND
from hoplab.output.cases import RUN, Case, pairs_joined, pooled
from hoplab.output.paper.plot import MOST_SERIES

_UNITS = (
    (DURATION, {"s": SECOND, "ms": 10**6}),
    (RATE, {"Mbit/s": 10**6, "kbit/s": 10**3}),
)


@dataclass(frozen=True)
class Axis:
    label: str
    values: dict[Case, float]
    replaces: list[str]
    """The factors that it stands for."""


def as_numbers(name: str, values: Mapping[Case, Any]) -> tuple[str, dict[Case, float]] | None:
    """With the axis' label. Durations and rates get one unit. None if some value is a word."""
    if all(type(value) in (int, float) for value in values.values()):
        return name, dict(values)
    if not all(isinstance(value, str) for value in values.values()):
        return None
    for dimension, units in _UNITS:
        with contextlib.suppress(ValueError):
            amounts = {case: dimension.parse(value) for case, value in values.items()}
            large, small = units.items()
            unit, size = large if max(amounts.values()) >= large[1] else small
            return f"{name} ({unit})", {case: amount / size for case, amount in amounts.items()}
    return None


def _candidates(cases: Sequence[Case]) -> Iterator[tuple[str, set[str], dict[Case, Any]]]:
    """Each axis' label, the parts of a point that may change along it, and the cases' values."""
    for label in cases[0].step.axes:
        yield label, {"measure"}, {case: case.step.axes.get(label) for case in cases}
    yield "Hops", {"measure", "topology"}, {case: case.hops for case in cases}
    yield "Speed (m/s)", {"mobility"}, {case: speed_of(case.point) for case in cases}
    for name in cases[0].point.params:
        if all(f"${name}" in case.factors and name not in case.point.named for case in cases):
            yield name, set(Point.model_fields), {case: case.point.params[name] for case in cases}


def axis_of(cases: Sequence[Case]) -> Axis | None:
    """A number along which cases that are alike in all else can be joined by a line."""
    for name, may_change, given in _candidates(cases):
        if not (found := as_numbers(name, given)) or len(set(found[1].values())) < 2:
            continue
        label, values = found

        def follows(factor: str, values: dict[Case, float] = values) -> bool:
            pairs = {(case.factors.get(factor), value) for case, value in values.items()}
            return len(pairs) == len({word for word, _ in pairs}) == len(set(values.values()))

        # Runs may differ in more than their files say, so no line goes from one to another.
        replaces = [factor for factor in cases[0].factors if factor != RUN and follows(factor)]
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


def for_plots(cases: Sequence[Case]) -> list[Case]:
    """Without variables that the measurement does not use. Pairs are joined if they would crowd."""
    cases = pooled(cases)
    if len({(case.run.id, case.numbers) for case in cases}) == 1:
        return cases
    axis = axis_of(cases)
    fits = axis and len({case.label(axis.replaces) for case in cases}) <= MOST_SERIES
    return cases if fits else pairs_joined(cases)
