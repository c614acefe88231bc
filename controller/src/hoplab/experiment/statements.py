"""Checks `baseline`, `until` and `expect` against the points that they speak of."""

from collections.abc import Iterator

from hoplab.experiment.checker import Checker
from hoplab.experiment.expect import Expectation, Selector, matches
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.tree import Node
from hoplab.model.problems import KeyPath, quoted, suggest


def check_statements(root: Node, experiment: Experiment, checker: Checker) -> None:
    for path, message in _mistakes(experiment):
        checker.report(root.nearest(path), path, message)


def _mistakes(experiment: Experiment) -> Iterator[tuple[KeyPath, str]]:
    if experiment.baseline and not experiment.baselines:
        message = "it picks no point of the sweep, or all. Give a variable and one of its values."
        yield ("baseline",), message
    if until := experiment.until:
        if until.at_most < experiment.repeat:
            yield ("until", "at_most"), f"less than repeat, which is {experiment.repeat}."
        if until.figure:
            yield from _unpicked(experiment, Selector(figure=until.figure), ("until",))
    for index, expectation in enumerate(experiment.expect):
        yield from _unpicked(experiment, expectation, ("expect", index))


def _unpicked(
    experiment: Experiment, selector: Selector, path: KeyPath
) -> Iterator[tuple[KeyPath, str]]:
    points = {n: p for n, p in enumerate(experiment.points) if matches(selector.where, p.params)}
    steps = [step for point in points.values() for step in point.measure]
    compared = points.keys() & experiment.baselines.keys()
    if not points:
        variables = ", ".join(experiment.points[0].params) or "none"
        yield (*path, "where"), f"it picks no point of the sweep. Variables: {variables}."
    elif not selector.is_of_trial and not any(step.gives(selector.figure) for step in steps):
        known = dict.fromkeys(figure for step in steps for figure in step.figures.fixed_names())
        hint = suggest(selector.figure, known, "Figures here")
        yield (*path, "figure"), f"no measurement gives {quoted(selector.figure)}. {hint}"
    elif not any(selector.measurements(point.measure) for point in points.values()):
        yield (*path, "measure"), "it picks no measurement that gives this figure."
    elif isinstance(selector, Expectation) and selector.added and not compared:
        yield (*path, "added"), "none of its points has a baseline. Add the key `baseline`."
