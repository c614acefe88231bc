"""A run's report: what it holds, and the files that it makes."""

import base64
from collections.abc import Iterator
from functools import cached_property

from hoplab.model.tables import TextTable
from hoplab.output import recovery, remarks
from hoplab.output.bundle.contents import Contents
from hoplab.output.comparisons import beside_paper, beside_run
from hoplab.output.paper import latex
from hoplab.output.paper.benchmark_plots import benchmark_plots
from hoplab.output.paper.cases import RunCases
from hoplab.output.paper.cost_plots import comparison_plot, energy_plot, hop_plots, key_energy_plot
from hoplab.output.paper.draw import draw
from hoplab.output.paper.markup import STYLE, templates
from hoplab.output.paper.methods import methods
from hoplab.output.paper.plot import Plot
from hoplab.output.paper.sample_plots import sample_plots, samples_of
from hoplab.output.paper.sweep_plots import drift_plot, routing_plots, sweep_plots
from hoplab.output.paper.tables import cost_table, found_tables, measurement_tables, node_table
from hoplab.output.paper.time_plots import together_plots
from hoplab.output.routing import routing_tables
from hoplab.output.topology import MOST_SHOWN, drawing, proof_views
from hoplab.studies import replay


class Report:
    def __init__(self, contents: Contents) -> None:
        self.run, self.source = contents.result, contents.source
        run, sweep = self.run, RunCases(contents.result)
        self.description, self.methods = sweep.experiment.description, methods(sweep)
        missed = [remarks.miss(each) for each in run.expectations if not each.met]
        of_trials = list(remarks.errors(run))
        # A run's error may only repeat that of a trial.
        repeats = of_trials and any(
            t.error and (run.error or "").endswith(f": {t.error}") for t in run.trials
        )
        self.errors = [*filter(None, [not repeats and run.error]), *of_trials, *missed]
        self.warnings = list(remarks.warnings(run))
        self.notes = list(remarks.sources(run)) if sweep.succeeded else []
        self.proofs = [
            (
                view,
                drawing(
                    sweep.experiment.point_of(view.trial.index),
                    view.trial,
                    run.seed,
                ),
            )
            for view in proof_views(run.trials)[:MOST_SHOWN]
        ]
        beside, compared = _comparison(sweep)
        self.results = [
            *beside,
            *routing_tables(sweep.figures, sweep.label),
            *measurement_tables(sweep),
        ]
        self.details = [
            text_table
            for text_table in (
                recovery.table(run),
                *found_tables(sweep),
                cost_table(sweep),
                node_table(run),
            )
            if text_table.rows
        ]
        samples = samples_of(contents)
        plots = [
            *compared,
            *routing_plots(sweep),
            *sweep_plots(sweep),
            *drift_plot(sweep),
            *hop_plots(sweep),
            *key_energy_plot(sweep),
            *benchmark_plots(sweep, samples),
            *together_plots(sweep, samples),
            *sample_plots(sweep, samples),
            *energy_plot(sweep),
        ]
        self.plots = {plot.name: plot for plot in plots if not plot.is_empty}
        self._svgs: dict[str, bytes] = {}

    def svg(self, name: str) -> bytes:
        if name not in self._svgs:
            self._svgs[name] = draw(self.plots[name], "svg")
        return self._svgs[name]

    @cached_property
    def html(self) -> str:
        def embedded(name: str) -> str:
            return f"data:image/svg+xml;base64,{base64.b64encode(self.svg(name)).decode()}"

        page = templates().get_template("report.html")
        return page.render(
            report=self, run=self.run, address_of=embedded, style=STYLE.read_text("utf-8")
        )

    def files(self) -> Iterator[tuple[str, bytes]]:
        origin = f"Run {str(self.run.id)[:8]} of {self.run.name}"
        origin += "." if self.run.status == "succeeded" else f", which ended as {self.run.status}."
        yield "methods.tex", latex.paragraph(self.methods).encode()
        for text_table in (*self.results, *self.details):
            yield f"table-{text_table.name}.tex", latex.table(text_table, origin).encode()
        for name, plot in self.plots.items():
            yield f"{name}.svg", self.svg(name)
            yield f"{name}.pdf", draw(plot, "pdf")
            yield f"figure-{name}.tex", latex.figure(plot, origin).encode()


def _comparison(sweep: RunCases) -> tuple[list[TextTable], list[Plot]]:
    run = sweep.run
    if not run.comparison or not sweep.succeeded:
        return [], []
    source = sweep.source([case for cases in sweep.by_type.values() for case in cases])
    if run.replay_of in replay.names():
        names, text_table = ("paper", "replay"), beside_paper(run.replay_of, run.comparison)
    else:
        names = ("original", "replay")
        text_table = beside_run(run.comparison, names)
    return [text_table], [comparison_plot(run.comparison, names, f"Replay: {source.lower()}")]
