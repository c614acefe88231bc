"""A topology and its proof, laid out for showing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hoplab.model.results.proof import Proof, ProvenPath, SampledProof, TopologyResult
from hoplab.model.results.trial import TrialResult

MOST_SHOWN = 4
_LARGEST_GRID = 12
_LONGEST_ROUTE = 16
_MOST_DIRECT = 3


@dataclass(frozen=True)
class ProofView:
    trial: TrialResult
    """The first of those that it stands for."""
    title: str
    verified: bool
    grid: dict[str, list[str]]
    """By listener: a word for each sender. Empty if there are too many."""
    size: str
    caveats: list[str]
    paths: list[str]
    faults: list[str]


def proof_views(trials: Sequence[TrialResult]) -> list[ProofView]:
    """One for all trials that had the same links and the same verdict. Broken ones come first."""
    groups: dict[object, list[TrialResult]] = {}
    for trial in trials:
        topology = trial.topology
        if topology.verified or topology.faults:
            faults = tuple(fault.message for fault in topology.faults)
            # Each repetition of a walk starts with other links.
            links = None if topology.sampled else tuple(topology.links)
            groups.setdefault((links, faults), []).append(trial)
    views = [proof_view(g[0], f"{len(g)} of {len(trials)} trials", g) for g in groups.values()]
    return sorted(views, key=lambda view: view.verified)


def proof_view(trial: TrialResult, which: str, alike: Sequence[TrialResult] = ()) -> ProofView:
    topology = trial.topology
    title, proof = f"Topology proven before and after {which}", topology.before
    if not topology.verified:
        moment = topology.faults[0].moment
        title = f"Topology broken in {which}, {moment} the measurements"
        proof = topology.after if moment == "after" else topology.before
    assert proof is not None
    topologies = [each.topology for each in alike or [trial]]
    # Trials with the same links may measure other paths, as in a sweep of `to`.
    proofs = [each.before for each in topologies if each.before] if topology.verified else [proof]
    how = "each agent filtered by sender's address, with no MAC filter"
    weaker = [f"Weaker enforcement, since a node has no privileges: {how}"]
    sampled = [each.sampled for each in topologies if each.sampled]
    start = f" at the start of trial {trial.index}" * bool(sampled)
    links = len(topology.links)
    has_grid = len(proof.heard) <= _LARGEST_GRID and not (sampled and topology.verified)
    return ProofView(
        trial=trial,
        title=title,
        verified=topology.verified,
        grid=_grid(proof, topology.links, topology.one_way) if has_grid else {},
        size=f"{links} link{'s' * (links != 1)} among {len(proof.heard)} nodes{start}",
        caveats=weaker * any(each.enforcement != "mac-filter" for each in topologies),
        paths=_sampled(sampled) or _paths(_distinct_paths(proofs)) + _changes(topologies),
        faults=list(dict.fromkeys(fault.message for fault in topology.faults))[:_LARGEST_GRID],
    )


def first_proof_view(trial: TrialResult) -> ProofView | None:
    """Of a trial that is still running. None until its links have been probed."""
    topology, which = trial.topology, f"trial {trial.index}"
    if topology.faults:
        return proof_view(trial, which)
    if not topology.before:
        return None
    proven = trial.model_copy(update={"topology": topology.model_copy(update={"verified": True})})
    title = f"Links proven before the measurements of {which}"
    return replace(proof_view(proven, which), title=title)


def _sampled(proofs: Sequence[SampledProof]) -> list[str]:
    if not proofs:
        return []
    changes, heard, expected, blocked = (
        sum(getattr(each, name) for each in proofs)
        for name in ("changes", "heard", "expected", "blocked")
    )
    where = "the filters and the air" if proofs[0].in_air else "the filters"
    late_ms = math.ceil(max(each.in_force_after_ms for each in proofs))
    return [
        f"{changes:,} changes of links in {where}, each in force within {late_ms} ms",
        f"Sampled meanwhile: {heard:,} of {expected:,} probes heard over links that were up, and "
        f"{blocked:,} blocked where there was none",
    ]


def _changes(topologies: Sequence[TopologyResult]) -> list[str]:
    counts = [len(each.during) for each in topologies if each.verified]
    if not any(counts):
        return []
    span = " to ".join(map(str, sorted({min(counts), max(counts)})))
    return [f"Proven also after each change of the time line ({span})"]


def _distinct_paths(proofs: Sequence[Proof]) -> list[ProvenPath]:
    paths = (path for proof in proofs for path in proof.paths)
    return list({(p.source, p.to, *p.route, p.hops, p.hops_back): p for p in paths}.values())


def _route(roles: list[str]) -> str:
    return " > ".join([*roles[:3], "…", *roles[-2:]] if len(roles) > _LONGEST_ROUTE else roles)


def _paths(paths: Sequence[ProvenPath]) -> list[str]:
    held = [p for p in paths if (p.hops, p.hops_back) == (len(p.route) - 1,) * 2]
    direct = []
    if len(neighbours := [path for path in held if path.hops == 1]) > _MOST_DIRECT:
        direct = [f"{len(neighbours)} pairs of neighbours: 1 hop measured each way"]
        held = [path for path in held if path.hops != 1]
    detours = [
        f"{path.source} to {path.to}: {path.hops} hops out and {path.hops_back} back, where "
        f"{len(path.route) - 1} would do"
        for path in paths
        if max(path.hops or 0, path.hops_back or 0) >= len(path.route)
    ]
    unlisted = len(detours[_LARGEST_GRID:]) + len(held[_LARGEST_GRID:])
    return (
        direct
        + detours[:_LARGEST_GRID]
        + [
            f"{_route(path.route)}: {path.hops} hop{'s' * (path.hops != 1)} measured each way"
            for path in held[:_LARGEST_GRID]
        ]
        + [f"And {unlisted} more in the result's JSON"] * (unlisted > 0)
    )


def _grid(
    proof: Proof, links: list[tuple[str, str]], one_way: list[tuple[str, str]]
) -> dict[str, list[str]]:
    def word(listener: str, sender: str) -> str:
        heard = sender in proof.heard[listener]
        if listener == sender:
            return "."
        if (listener, sender) in links or (sender, listener) in links + one_way:
            return "heard" if heard else "DEAD"
        return "LEAK" if heard else "blocked" if sender in proof.dropped[listener] else "silent"

    return {at: [word(at, sender) for sender in proof.heard] for at in proof.heard}
