"""The plots that an author chooses, in an experiment's `plots` or from Python."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hoplab.engine.analysis.intervals import estimate_level
from hoplab.errors import BadInput
from hoplab.experiment.expect import Selector, matches
from hoplab.experiment.plots import PlotSpec
from hoplab.experiment.statements import plot_mistakes
from hoplab.experiment.variables import variables_of
from hoplab.model.problems import describe
from hoplab.model.results.figures import Unit, readable
from hoplab.model.section import fold
from hoplab.model.statistics import SPREAD
from hoplab.output import routing
from hoplab.output.cases import ENDS, RUN, Case, columns_for, pairs_joined, pooled, source_of
from hoplab.output.paper.axis import as_numbers
from hoplab.output.paper.joined import JoinedCases
from hoplab.output.paper.plot import MOST_ROWS, MOST_SERIES, Panel, Plot, Series
from hoplab.output.paper.sweep_plots import means

_MOST_PANELS = 12
_TITLES = {"hops": "Hops", "speed": "Speed (m/s)"}
_OF_A_PAIR = {"hops", "from", "to", "measurement"}


def own_plot(spec: PlotSpec, runs: JoinedCases, name: str) -> Plot:
    """Cases that its variables do not tell apart get a series each. None are averaged."""
    for sweep in runs.each:
        if mistake := next(plot_mistakes(sweep.experiment, spec, ()), None):
            which = f" in run {str(sweep.run.id)[:8]}" * bool(runs.each[1:])
            raise BadInput(f"{mistake[0][-1]}{which}: {mistake[1]}")
    picked = [(selector, _picked(spec, selector, runs)) for selector in spec.selectors]
    if not all(cases for _, cases in picked):
        raise BadInput("no trial that succeeded has its figures")
    everything = [case for _, cases in picked for case in cases]
    x_title = _TITLES.get(spec.x, spec.x)
    axis = as_numbers(x_title, {case: _value(case, spec.x) for case in everything})
    x_label = spec.x_label or (axis[0] if axis else x_title)
    panels, titles, notes = [], [], dict[str, None]()
    for selector, cases in picked:
        title, label, scale, unit = _described(selector, cases)
        titles.append(title)
        names = _series_names(spec, cases)
        notes |= dict.fromkeys(_confounds(spec, cases))
        for facet, members in _by(spec.facets, cases).items():
            rows = [] if axis else list(_by(spec.x, members))
            lines: dict[str, dict[Any, list[float]]] = defaultdict(dict)
            for case in members:
                read = case.trial_values if selector.is_of_trial else case.values
                spot = axis[1][case] if axis else _word(case, spec.x)
                lines[names[case]][spot] = read(selector.figure)
            series = [Series(each, x=sorted(own) if axis else []) for each, own in lines.items()]
            for each in series:
                for spot in rows or each.x:
                    each.add(estimate_level(lines[each.label].get(spot, []), unit), scale)
            labels = (x_label, spec.y_label or label) if axis else (spec.y_label or label, "")
            panels.append(Panel(facet, *labels, series, rows))
    _check_size(panels)
    plot = Plot(
        name=name,
        title=spec.title or f"{' and '.join(titles)} against {x_title.split(' (')[0].lower()}",
        kind="lines" if axis else "bars",
        panels=panels,
        caption=" ".join([means(everything), *notes]),
        source=source_of(everything),
        # Bars lie on their side.
        x_scale=spec.x_scale if axis else spec.y_scale,
        y_scale=spec.y_scale if axis else None,
    )
    _check_values(plot)
    return plot


def _picked(spec: PlotSpec, selector: Selector, runs: JoinedCases) -> list[Case]:
    if selector.is_of_trial:
        return [case for case in runs.of_trials if matches(selector.where, case.point.params)]
    cases = pooled(
        [
            case
            for cases in runs.by_type.values()
            for case in cases
            if matches(selector.where, case.point.params)
            and case.index in selector.measurements(case.point.measure)
        ]
    )
    swept = {fold(name) for case in cases for name in case.point.params}
    return cases if (_OF_A_PAIR - swept) & {*spec.variables.values()} else pairs_joined(cases)


def _factor(case: Case, variable: str) -> str | None:
    """The name of the sweep's factor that it is."""
    return next((name for name in case.factors if fold(name) == f"${variable}"), None)


def _value(case: Case, variable: str) -> Any:
    known = variables_of(case.point, case.index)
    if variable in known:
        return known[variable]
    if variable == RUN:
        return case.factors.get(RUN, case.run.name)
    own = [word for name, word in case.factors.items() if name != RUN and name[:1] != "$"]
    return case.step.name or " ".join([case.step.type, *own])


def _word(case: Case, variable: str) -> str:
    if factor := _factor(case, variable):
        return case.factors[factor]
    value = _value(case, variable)
    is_a_name = variable in (RUN, "measurement") or not describe(value)[:1].isdigit()
    return describe(value) if is_a_name else f"{variable}={describe(value)}"


def _by(variable: str | None, cases: Sequence[Case]) -> dict[str, list[Case]]:
    found: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        found[_word(case, variable) if variable else ""].append(case)
    return found


def _spot(spec: PlotSpec, case: Case) -> tuple[str, ...]:
    return tuple(_word(case, variable) for variable in spec.variables.values())


def _unchosen(spec: PlotSpec, cases: Sequence[Case]) -> list[str]:
    """The factors that differ among cases in one spot. A run is never joined to another."""
    words: dict[tuple[str, object], set[str | None]] = defaultdict(set)
    factors = list(dict.fromkeys(name for case in cases for name in case.factors))
    for case in cases:
        spot = case.run.id, _spot(spec, case)
        for name in factors:
            words[name, spot].add(case.factors.get(name))
    differing = {name for (name, _), own in words.items() if len(own) > 1}
    differing |= {RUN} - {*spec.variables.values()}
    return [name for name in factors if name in differing]


def _series_names(spec: PlotSpec, cases: Sequence[Case]) -> dict[Case, str]:
    unchosen = _unchosen(spec, cases)

    def name(case: Case, *more: str) -> str:
        chosen = [_word(case, spec.series)] if spec.series else []
        return ", ".join([*chosen, *filter(None, map(case.factors.get, unchosen)), *more])

    if len({(name(case), _spot(spec, case)) for case in cases}) == len(cases):
        return {case: name(case) for case in cases}
    # Measurements of two types that give the same figure.
    return {case: name(case, f"{case.step.type} [{case.index}]") for case in cases}


def _confounds(spec: PlotSpec, cases: Sequence[Case]) -> list[str]:
    """What else changes along a line."""
    names, chosen = _series_names(spec, cases), {*spec.variables.values(), "name", ENDS, ""}
    lines: dict[tuple[str, object], set[str]] = defaultdict(set)
    for case in cases:
        line = names[case], spec.facets and _word(case, spec.facets)
        for name, word in case.factors.items():
            if name[:1] != "$" and name not in chosen:
                lines[name, line].add(word)
    changing = dict.fromkeys(name for (name, _), words in lines.items() if len(words) > 1)
    return [f"Along a line, {name} changes too." for name in changing]


def _described(selector: Selector, cases: Sequence[Case]) -> tuple[str, str, float, Unit | None]:
    """The figure's title, its axis' label, the factor that leads to that unit, and its own unit."""
    figure = fold(selector.figure)
    if selector.is_of_trial:
        if column := next((each for each in routing.COLUMNS if each.figure == figure), None):
            return column.title, routing.label_of(column), column.scale, routing.unit_of(column)
        return selector.figure, selector.figure, 1, None
    alike = [case for case in cases if case.step.type == cases[0].step.type]
    unit = cases[0].step.figures.unit_of(figure)
    symbol, scale = readable(unit.symbol if unit else "")
    metric, _, statistic = figure.rpartition(".")
    metric, statistic = (metric, statistic) if statistic in SPREAD else (figure, "")
    known = (c for c in columns_for(alike) if metric in (c.figure, c.figure.rpartition(".")[0]))
    title = next((column.title for column in known), metric) + f", {statistic}" * bool(statistic)
    return title, f"{title} ({symbol})" if symbol else title, scale, unit


def _check_size(panels: Sequence[Panel]) -> None:
    for what, count, most in (
        ("panels", len(panels), _MOST_PANELS),
        ("series in a panel", max(len(panel.series) for panel in panels), MOST_SERIES),
        ("rows in a panel", max(len(panel.rows) for panel in panels), MOST_ROWS),
    ):
        if count > most:
            fix = "Narrow it with `where` or `measure`, or move a variable to `facets`"
            raise BadInput(f"it would have {count} {what}, and {most} can be told apart. {fix}")


def _check_values(plot: Plot) -> None:
    if plot.is_empty:
        raise BadInput("no trial that succeeded has its figures")
    every = [series for panel in plot.panels for series in panel.series]
    x, y = ([v for series in every for v in getattr(series, axis)] for axis in "xy")
    for scale, values in ((plot.x_scale, x or y), (plot.y_scale, y)):
        if scale == "log" and any(value is not None and value <= 0 for value in values):
            raise BadInput("a log scale would hide its values of 0 or less. Use linear")
