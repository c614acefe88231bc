"""A run, or several, as a notebook shows them: their tables and one plot."""

import base64
import contextlib
from collections.abc import Iterator

from hoplab.errors import BadInput
from hoplab.output import remarks
from hoplab.output.paper.axis import for_plots
from hoplab.output.paper.draw import draw
from hoplab.output.paper.joined import JoinedCases
from hoplab.output.paper.markup import templates
from hoplab.output.paper.own_plots import own_plot
from hoplab.output.paper.plot import Plot
from hoplab.output.paper.sweep_plots import routing_plots, sweep_plots
from hoplab.output.paper.tables import answer_tables, measurement_table


def _plots(runs: JoinedCases) -> Iterator[Plot]:
    for spec in runs.each[0].experiment.plots:
        with contextlib.suppress(BadInput):
            yield own_plot(spec, runs, "plot")
    yield from routing_plots(runs.of_trials)
    for cases in runs.by_type.values():
        yield from sweep_plots(for_plots(cases))


def summary(runs: JoinedCases) -> str:
    first, results = runs.each[0], [sweep.run for sweep in runs.each]
    plot = next((plot for plot in _plots(runs) if not plot.is_empty), None)
    tables = map(measurement_table, runs.by_type.values()) if results[1:] else answer_tables(first)
    page = templates().get_template("notebook.html")
    return page.render(
        runs=results,
        remarks=[r for run in results for r in (*remarks.all_errors(run), *remarks.warnings(run))],
        tables=list(tables),
        plot=plot,
        svg=plot and base64.b64encode(draw(plot, "svg")).decode(),
    )
