"""Each measurement's figures across the sweep."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hoplab.engine.analysis.intervals import estimate_level
from hoplab.model.results.figures import Column
from hoplab.output import routing
from hoplab.output.cases import Case, RunCases, columns_for, source_of, spreads
from hoplab.output.paper.axis import axis_of
from hoplab.output.paper.plot import MOST_ROWS, MOST_SERIES, Panel, Plot, Series, chunks, some_of


def sweep_plots(cases: Sequence[Case]) -> Iterator[Plot]:
    """Of one type of measurement."""
    spread = {each.figure: each for each in spreads(cases)}
    for each in spread.values():
        yield _across(cases, f"{each.figure}.mean", each.title, each.label, 1)
    for column in columns_for(cases):
        # A figure such as loss is worth a plot only where it is not always 0.
        is_worth_it = column.headline or any(any(case.values(column.figure)) for case in cases)
        if is_worth_it and column.figure.rpartition(".")[0] not in spread:
            label = f"{column.title} ({column.unit})"
            yield _across(cases, column.figure, column.title, label, column.scale)


def routing_plots(of_trials: Sequence[Case]) -> Iterator[Plot]:
    cases = [case for case in of_trials if case.point.daemon]
    for column in routing.COLUMNS if len(cases) > 1 else ():
        label = routing.label_of(column)
        plot = _across(cases, column.figure, column.title, label, column.scale, column)
        yield replace(plot, name=f"routing-{column.path[-1].replace('_', '-')}")


def _across(
    cases: Sequence[Case],
    figure: str,
    title: str,
    label: str,
    scale: float,
    of_trial: Column | None = None,
) -> Plot:
    metric, has_spread = figure.removesuffix(".mean"), figure.endswith(".mean")

    def add(series: Series, case: Case) -> None:
        unit = routing.unit_of(of_trial) if of_trial else case.step.figures.unit_of(figure)
        values = case.trial_values(figure) if of_trial else case.values(figure)
        least, most = case.values(f"{metric}.min", min), case.values(f"{metric}.max", max)
        extremes = (min(least), max(most)) if has_spread and least else None
        series.add(estimate_level(values, unit), scale, extremes)

    panels = []
    if axis := axis_of(cases):
        lines: dict[str, Series] = defaultdict(lambda: Series(""))
        for case in sorted(cases, key=axis.values.__getitem__):
            line = lines[name := case.label(axis.replaces)]
            line.label = name
            line.x.append(axis.values[case])
            add(line, case)
        parts = chunks(list(lines.values()), MOST_SERIES)
        panels = [Panel("", axis.label, label, list(part)) for part in parts]
    for part in [] if axis else chunks(cases, MOST_ROWS):
        series = Series("")
        for case in part:
            add(series, case)
        panels.append(Panel("", label, "", [series], [case.label() for case in part]))
    shown, omitted = some_of(panels)
    extremes = f" The {'band' if axis else 'pale bar'} runs from the least sample to the greatest."
    return Plot(
        name=f"{cases[0].step.type}-{metric.replace('.', '-')}",
        title=f"{title} against {axis.label.split(' (')[0].lower()}" if axis else title,
        kind="lines" if axis else "dots",
        panels=shown,
        caption=means(cases) + extremes * has_spread + omitted,
        source=source_of(cases),
    )


def means(cases: Sequence[Case]) -> str:
    counts = sorted({len(case.trials) for case in cases})
    if counts == [1]:
        return "Means of one repetition, which gives no interval."
    count = f"{counts[0]} to {counts[-1]}" if counts[1:] else counts[0]
    unused = " Points that differ only in what it does not use count as repetitions."
    is_pooled = any(case.numbers[1:] for case in cases)
    return f"Means of {count} repetitions, with 95% intervals." + unused * is_pooled


def drift_plot(sweep: RunCases) -> Iterator[Plot]:
    """The first measurement's main figure, in the order of the trials."""
    kind = sweep.experiment.points[0].measure[0]
    cases = [case for case in sweep.by_type.get(kind.type, []) if case.index == 0]
    if not any(len(case.trials) > 1 for case in cases):
        return
    column, start = columns_for(cases)[0], min(trial.started_at for trial in sweep.run.trials)

    def line(case: Case) -> Series:
        values = sweep.figures.series(case.number, 0, column.figure)
        trials = [trial for trial in case.trials if trial.repeat in values]
        seconds = [(trial.started_at - start).total_seconds() for trial in trials]
        return Series(case.label(), seconds, [values[t.repeat] * column.scale for t in trials])

    labels = "Time since the first trial (s)", f"{column.title} ({column.unit})"
    shown, omitted = some_of(chunks(cases, MOST_SERIES))
    panels = [Panel("", *labels, [line(case) for case in part]) for part in shown]
    caption = f"Each trial's first measurement, at the trial's start. A slope is drift.{omitted}"
    yield Plot("time-line", "Time line of the run", "lines", panels, caption, source_of(cases))
