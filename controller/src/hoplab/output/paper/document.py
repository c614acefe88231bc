"""A report of one run or of several: what it holds, and the files that it makes."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from hoplab.errors import BadInput
from hoplab.experiment.plots import PlotSpec
from hoplab.model.results.run import RunResult
from hoplab.model.tables import TextTable
from hoplab.output import recovery, remarks
from hoplab.output.bundle.contents import Contents
from hoplab.output.cases import RunCases, source_of
from hoplab.output.comparisons import beside_paper, beside_run
from hoplab.output.drawing import drawing
from hoplab.output.paper import latex
from hoplab.output.paper.axis import for_plots
from hoplab.output.paper.benchmark_plots import benchmark_plots
from hoplab.output.paper.cost_plots import comparison_plot, energy_plot, hop_plots, key_energy_plot
from hoplab.output.paper.draw import draw
from hoplab.output.paper.joined import JoinedCases
from hoplab.output.paper.markup import STYLE, templates
from hoplab.output.paper.methods import methods
from hoplab.output.paper.own_plots import own_plot
from hoplab.output.paper.plot import Plot
from hoplab.output.paper.sample_plots import sample_plots, samples_of
from hoplab.output.paper.sweep_plots import drift_plot, routing_plots, sweep_plots
from hoplab.output.paper.tables import (
    cost_table,
    difference_table,
    found_tables,
    measurement_table,
    node_table,
    run_table,
)
from hoplab.output.paper.time_plots import together_plots
from hoplab.output.routing import routing_tables
from hoplab.output.topology import MOST_SHOWN, proof_views
from hoplab.studies import replay


class Document:
    """What both kinds of report have. `plots` take the place of the experiments' own."""

    template: str
    origin: str
    """For captions."""
    methods: str
    errors: list[str]
    details: list[TextTable]

    def __init__(self, runs: Sequence[Contents], plots: Sequence[PlotSpec] | None) -> None:
        self.joined = joined = JoinedCases([r.result for r in runs], [r.source for r in runs])
        self.warnings: list[str] = []
        self.results = [
            *routing_tables(joined.of_trials),
            *map(measurement_table, joined.by_type.values()),
        ]
        self._samples = samples_of(*runs)
        self._plotted = [for_plots(cases) for cases in joined.by_type.values()]
        self._own = list(self._own_plots(plots))
        self.plots: dict[str, Plot] = {}
        self._svgs: dict[str, bytes] = {}

    def _own_plots(self, given: Sequence[PlotSpec] | None) -> Iterator[Plot]:
        """A mistake in one that was just given is an error. One that a run keeps is left out."""
        kept = {s.model_dump_json(): s for each in self.joined.each for s in each.experiment.plots}
        specs = {
            spec.name or f"plot-{place}": spec
            for place, spec in enumerate(kept.values() if given is None else given, 1)
        }
        for name, spec in specs.items():
            try:
                yield own_plot(spec, self.joined, name)
            except BadInput as error:
                if given is not None:
                    raise BadInput(f"plot {name}: {error}") from None
                if self.joined.of_trials:
                    self.warnings.append(f"The plot {name} is left out: {error}")

    def _show(self, *plots: Iterable[Plot]) -> None:
        """The author's come first, and take the place of any of the same name."""
        for plot in (plot for some in (self._own, *plots) for plot in some if not plot.is_empty):
            self.plots.setdefault(plot.name, plot)

    def svg(self, name: str) -> bytes:
        if name not in self._svgs:
            self._svgs[name] = draw(self.plots[name], "svg")
        return self._svgs[name]

    def embedded(self, name: str) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg(name)).decode()}"

    @cached_property
    def html(self) -> str:
        page = templates().get_template(self.template)
        return page.render(report=self, address_of=self.embedded, style=STYLE.read_text("utf-8"))

    def files(self) -> Iterator[tuple[str, bytes]]:
        yield "methods.tex", latex.paragraph(self.methods).encode()
        for text_table in (*self.results, *self.details):
            yield f"table-{text_table.name}.tex", latex.table(text_table, self.origin).encode()
        for name, plot in self.plots.items():
            yield f"{name}.svg", self.svg(name)
            yield f"{name}.pdf", draw(plot, "pdf")
            yield f"figure-{name}.tex", latex.figure(plot, self.origin).encode()


class Report(Document):
    template = "report.html"

    def __init__(self, contents: Contents, plots: Sequence[PlotSpec] | None = None) -> None:
        super().__init__([contents], plots)
        self.run, self.source = contents.result, contents.source
        run, [sweep] = self.run, self.joined.each
        self.description, self.methods = sweep.experiment.description, methods(sweep)
        self.origin = f"Run {_origin(run)}."
        self.errors = remarks.all_errors(run)
        self.warnings += remarks.warnings(run)
        self.notes = list(remarks.sources(run)) if sweep.succeeded else []
        self.proofs = [
            (view, drawing(sweep.experiment.point_of(view.trial.index), view.trial, run.seed))
            for view in proof_views(run.trials)[:MOST_SHOWN]
        ]
        beside, compared = _comparison(sweep)
        self.results[:0] = beside
        details = recovery.table(run), *found_tables(sweep), cost_table(sweep), node_table(run)
        self.details = [text_table for text_table in details if text_table.rows]
        self._show(
            compared,
            routing_plots(sweep.of_trials),
            *map(sweep_plots, self._plotted),
            drift_plot(sweep),
            hop_plots(sweep),
            key_energy_plot(sweep),
            benchmark_plots(sweep, self._samples),
            together_plots(sweep, self._samples),
            *(sample_plots(cases, self._samples) for cases in self._plotted),
            energy_plot(sweep),
        )


class JoinedReport(Document):
    template = "joined.html"

    def __init__(self, runs: Sequence[Contents], plots: Sequence[PlotSpec] | None = None) -> None:
        super().__init__(runs, plots)
        results = dict(zip(self.joined.labels, (run.result for run in runs), strict=True))
        self.title = " and ".join(dict.fromkeys(run.name for run in results.values()))
        self.origin = f"Runs {'; '.join(map(_origin, results.values()))}."
        self.paragraphs = dict(zip(results, map(methods, self.joined.each), strict=True))
        self.methods = " ".join(f"For {label}: {text}" for label, text in self.paragraphs.items())
        self.errors = [f"{k}: {e}" for k, run in results.items() for e in remarks.all_errors(run)]
        self.warnings += [f"{k}: {w}" for k, run in results.items() for w in remarks.warnings(run)]
        self.details = [run_table(results), *difference_table(results)]
        self._show(
            routing_plots(self.joined.of_trials),
            *map(sweep_plots, self._plotted),
            *(sample_plots(cases, self._samples) for cases in self._plotted),
        )


def report_of(runs: Sequence[Contents], plots: Sequence[PlotSpec] | None = None) -> Document:
    return Report(runs[0], plots) if len(runs) == 1 else JoinedReport(runs, plots)


def _origin(run: RunResult) -> str:
    ending = f", which ended as {run.status}" * (run.status != "succeeded")
    return f"{str(run.id)[:8]} of {run.name}{ending}"


def _comparison(sweep: RunCases) -> tuple[list[TextTable], list[Plot]]:
    run = sweep.run
    if not run.comparison or not sweep.succeeded:
        return [], []
    source = source_of([case for cases in sweep.by_type.values() for case in cases])
    if run.replay_of in replay.names():
        names, text_table = ("paper", "replay"), beside_paper(run.replay_of, run.comparison)
    else:
        names = ("original", "replay")
        text_table = beside_run(run.comparison, names)
    return [text_table], [comparison_plot(run.comparison, names, f"Replay: {source.lower()}")]
