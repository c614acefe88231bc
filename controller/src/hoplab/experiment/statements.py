"""Checks `baseline`, `until`, `expect` and `plots` against the points that they speak of."""

from collections.abc import Iterator

from hoplab.experiment.checker import Checker
from hoplab.experiment.expect import Expectation, Selector, matches
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.plots import PlotSpec
from hoplab.experiment.tree import Node
from hoplab.experiment.variables import OF_ANY_PLOT, depends_on, variables_of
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
    names = [(plot.name or "").lower() for plot in experiment.plots]
    for index, plot in enumerate(experiment.plots):
        if plot.name and names.index(names[index]) < index:
            yield ("plots", index, "name"), "another plot has this name."
        yield from plot_mistakes(experiment, plot, ("plots", index))


def plot_mistakes(
    experiment: Experiment, plot: PlotSpec, path: KeyPath
) -> Iterator[tuple[KeyPath, str]]:
    for selector in plot.selectors:
        if unpicked := list(_unpicked(experiment, selector, path)):
            yield from (((*path, "y") if at[-1] == "figure" else at, why) for at, why in unpicked)
            continue
        points = [point for point in experiment.points if matches(selector.where, point.params)]
        places = [
            (point, index) for point in points for index in selector.measurements(point.measure)
        ]
        measured = [(point, index) for point, index in places if index is not None]
        each = [variables_of(*place) for place in places]
        known = [*OF_ANY_PLOT, *(name for name in each[0] if all(name in own for own in each))]
        for key, variable in plot.variables.items():
            if variable not in known:
                hint = suggest(variable, known, "Variables here")
                yield (*path, key), f"no variable {quoted(variable)} for {selector.figure}. {hint}"
            elif measured and not depends_on(measured, variable):
                yield (*path, key), f"the measurement of {selector.figure} does not use {variable}."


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
