"""The proof of a run's topology, as a grid of who heard whom."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hoplab.model.results.trial import TrialResult
from hoplab.output.terminal.console import table, text
from hoplab.output.topology import MOST_SHOWN, ProofView, proof_views

_MOST_PATHS = 4
_STYLES = {"heard": "green", "DEAD": "bold red", "LEAK": "bold red"}


def render_proofs(
    trials: Sequence[TrialResult], *, details: bool = True
) -> Iterator[RenderableType]:
    views = proof_views(trials)
    if not details and views and all(view.verified for view in views):
        yield from _in_brief(views, trials)
        return
    for view in views[:MOST_SHOWN]:
        yield Text(view.title, style="bold green" if view.verified else "bold red")
        yield _grid(view) if view.grid else view.size
        yield from (text(line, "yellow") for line in view.caveats)
        yield from map(text, view.paths)
        yield from (text(line, "red") for line in view.faults)
        yield ""
    if len(views) > MOST_SHOWN:
        yield f"{len(views) - MOST_SHOWN} more proofs are in --json.\n"


def _in_brief(
    views: Sequence[ProofView], trials: Sequence[TrialResult]
) -> Iterator[RenderableType]:
    proven = f"{sum(trial.topology.verified for trial in trials)} of {len(trials)} trials"
    yield Text(f"Topology proven before and after {proven}", style="bold green")
    caveats = dict.fromkeys(line for view in views for line in view.caveats)
    yield from (text(line, "yellow") for line in caveats)
    paths = list(dict.fromkeys(line for view in views for line in view.paths))
    yield from map(
        text, paths if 0 < len(paths) <= _MOST_PATHS else [views[0].size] * (len(views) == 1)
    )
    yield ""


def _grid(view: ProofView) -> Table:
    grid = table("", *(f"from {sender}" for sender in view.grid))
    for listener, words in view.grid.items():
        grid.add_row(text(f"at {listener}"), *(Text(w, _STYLES.get(w, "dim")) for w in words))
    return grid
