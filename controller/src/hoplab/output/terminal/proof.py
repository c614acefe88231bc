"""The proof of a run's topology, as a grid of who heard whom."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hoplab.model.results.trial import TrialResult
from hoplab.output.terminal.console import table, text
from hoplab.output.topology import MOST_SHOWN, ProofView, proof_views

_STYLES = {"heard": "green", "DEAD": "bold red", "LEAK": "bold red"}


def render_proofs(trials: Sequence[TrialResult]) -> Iterator[RenderableType]:
    views = proof_views(trials)
    for view in views[:MOST_SHOWN]:
        yield Text(view.title, style="bold green" if view.verified else "bold red")
        yield _grid(view) if view.grid else view.size
        yield from (text(line, "yellow") for line in view.caveats)
        yield from map(text, view.paths)
        yield from (text(line, "red") for line in view.faults)
        yield ""
    if len(views) > MOST_SHOWN:
        yield f"{len(views) - MOST_SHOWN} more proofs are in --json.\n"


def _grid(view: ProofView) -> Table:
    grid = table("", *(f"from {sender}" for sender in view.grid))
    for listener, words in view.grid.items():
        grid.add_row(text(f"at {listener}"), *(Text(w, _STYLES.get(w, "dim")) for w in words))
    return grid
