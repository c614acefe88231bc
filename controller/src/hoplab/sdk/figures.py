"""The figures of one run or of several: as data frames, plots and a report."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

import pandas
from pydantic import ValidationError

from hoplab.client import Client
from hoplab.errors import BadInput, NotFound
from hoplab.experiment.plots import PlotSpec
from hoplab.model.problems import quoted, suggest
from hoplab.output.bundle.contents import Contents
from hoplab.output.bundle.verify import open_verified
from hoplab.output.export import table_of
from hoplab.output.paper.joined import JoinedCases, check_joinable
from hoplab.output.table import as_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Runs:
    """Runs in the same frames and plots. Their repetitions are never averaged together."""

    def __init__(self, client: Client, ids: Sequence[UUID]) -> None:
        self._client, self._ids = client, list(ids)

    def __repr__(self) -> str:
        return f"Runs({', '.join(map(str, self._ids))})"

    def samples(self, *, every_trial: bool = False) -> pandas.DataFrame:
        """A row for each raw sample of an ended run, with the columns of `hoplab export`.

        Trials that did not succeed are left out, unless `every_trial` is true.
        """
        return self._frame(every_trial, figures=False)

    def figures(self, *, every_trial: bool = False) -> pandas.DataFrame:
        """As `samples`, with a row for each figure of each measurement, node and trial."""
        frame = self._frame(every_trial, figures=True)
        # The figures of nodes and trials have no measurement, which would make this a float.
        return frame if frame.empty else frame.astype({"measurement": "Int64"})

    def plot(self, name: str | None = None, /, **keys: Any) -> "Figure":
        """The report's plot of that name, or the one that the keys of an entry of `plots` give.

        With neither, it is the report's first.
        """
        from hoplab.output.paper.document import report_of
        from hoplab.output.paper.draw import as_figure
        from hoplab.output.paper.own_plots import own_plot

        if keys:
            try:
                spec = PlotSpec.model_validate(keys)
            except ValidationError as invalid:
                first = invalid.errors()[0]
                why = first["msg"].removeprefix("Value error, ")
                raise BadInput(": ".join([*map(str, first["loc"]), why])) from None
            return as_figure(own_plot(spec, self._cases(), name or "plot"))
        with self._contents() as runs:
            plots = report_of(runs).plots
        if not (plot := plots.get(name or next(iter(plots), ""))):
            raise NotFound(f"no plot {quoted(name or '')}. {suggest(name or '', plots, 'Plots')}")
        return as_figure(plot)

    def report(self, file: str | os.PathLike[str]) -> None:
        """Writes the page that `hoplab report --html-only` does."""
        from hoplab.output.paper.document import report_of

        with self._contents() as runs:
            Path(file).write_text(report_of(runs).html, "utf-8")

    def _repr_html_(self) -> str:
        from hoplab.output.paper.notebook import summary

        return summary(self._cases())

    def _cases(self) -> JoinedCases:
        results = list(map(self._client.result, self._ids))
        return JoinedCases(results, list(map(self._client.source, self._ids)))

    @contextlib.contextmanager
    def _contents(self) -> Iterator[list[Contents]]:
        with contextlib.ExitStack() as stack:
            bundles = {run: stack.enter_context(self._client.bundle(run)) for run in self._ids}
            runs = [open_verified(bundles[run], f"run {run}") for run in self._ids]
            check_joinable([contents.result for contents in runs])
            yield runs

    def _frame(self, every_trial: bool, *, figures: bool) -> pandas.DataFrame:
        with self._contents() as runs:
            frame = as_frame(table_of(runs, figures=figures))
        if frame.empty or every_trial:
            return frame
        return frame[frame["status"] == "succeeded"].reset_index(drop=True)
