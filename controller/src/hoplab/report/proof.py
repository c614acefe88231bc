"""The proof of a run's topology, as a grid of who heard whom."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hoplab.analysis.result import Proof, TrialResult
from hoplab.report.terminal import table, text

_LARGEST_GRID = 12
_MOST_SHOWN = 4


def render_proofs(trials: Sequence[TrialResult]) -> Iterator[RenderableType]:
    """One grid for all trials that had the same links and the same verdict."""
    groups: dict[object, list[TrialResult]] = {}
    for trial in trials:
        topology = trial.topology
        if topology.verified or topology.faults:
            faults = tuple(fault.message for fault in topology.faults)
            groups.setdefault((tuple(topology.links), faults), []).append(trial)
    broken_first = sorted(groups.values(), key=lambda group: group[0].topology.verified)
    for group in broken_first[:_MOST_SHOWN]:
        yield from _render_group(group, len(trials))
        yield ""
    if len(groups) > _MOST_SHOWN:
        yield f"{len(groups) - _MOST_SHOWN} more proofs are in --json.\n"


def _render_group(group: Sequence[TrialResult], total: int) -> Iterator[RenderableType]:
    topology, share = group[0].topology, f"{len(group)} of {total} trials"
    if topology.verified:
        yield Text(f"Topology proven before and after {share}", style="bold green")
        proof = topology.before
    else:
        moment = topology.faults[0].moment
        yield Text(f"Topology broken in {share}, {moment} the measurements", style="bold red")
        proof = topology.before if moment == "before" else topology.after
    assert proof is not None
    if len(proof.heard) <= _LARGEST_GRID:
        yield _grid(proof, {frozenset(link) for link in topology.links})
    else:
        yield f"{len(topology.links)} links among {len(proof.heard)} nodes"
    if topology.enforcement != "mac-filter":
        how = "each agent filtered by sender's address, with no MAC filter"
        yield text(f"Weaker enforcement, since a node has no privileges: {how}", "yellow")
    for path in proof.paths[:_LARGEST_GRID]:
        if path.hops is not None and (path.hops, path.hops_back) == (len(path.route) - 1,) * 2:
            hops = f"{path.hops} hop{'s' if path.hops > 1 else ''}"
            yield text(f"{' > '.join(path.route)}: {hops} measured each way")
    for message in list(dict.fromkeys(fault.message for fault in topology.faults))[:_LARGEST_GRID]:
        yield text(message, "red")


def _grid(proof: Proof, links: set[frozenset[str]]) -> Table:
    grid = table("", *(f"from {sender}" for sender in proof.heard))

    def cell(listener: str, sender: str) -> Text:
        linked, heard = {listener, sender} in links, sender in proof.heard[listener]
        if listener == sender:
            return Text(".", style="dim")
        if linked:
            return Text("heard", style="green") if heard else Text("DEAD", style="bold red")
        if heard:
            return Text("LEAK", style="bold red")
        return Text("blocked" if sender in proof.dropped[listener] else "silent", style="dim")

    for listener in proof.heard:
        grid.add_row(text(f"at {listener}"), *(cell(listener, sender) for sender in proof.heard))
    return grid
