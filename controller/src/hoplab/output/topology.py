"""A topology and its proof, laid out for showing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hoplab.engine.analysis.digest import link_states
from hoplab.engine.plan.schedule import tracks_of
from hoplab.experiment.experiment import Point
from hoplab.model.results.proof import Proof, SampledProof
from hoplab.model.results.trial import TrialResult
from hoplab.model.topology import Topology

MOST_SHOWN = 4
_LARGEST_GRID = 12
_MOST_DIRECT = 3
_LARGEST_DRAWING = 64
_STEP, _MARGIN = 130, 60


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
    changes = [f"Proven also after each change of the time line ({len(topology.during)})"]
    how = "each agent filtered by sender's address, with no MAC filter"
    weaker = [f"Weaker enforcement, since a node has no privileges: {how}"]
    sampled = [own for each in alike or [trial] if (own := each.topology.sampled)]
    start = f" at the start of trial {trial.index}" * bool(sampled)
    links = len(topology.links)
    has_grid = len(proof.heard) <= _LARGEST_GRID and not (sampled and topology.verified)
    return ProofView(
        trial=trial,
        title=title,
        verified=topology.verified,
        grid=_grid(proof, topology.links, topology.one_way) if has_grid else {},
        size=f"{links} link{'s' * (links != 1)} among {len(proof.heard)} nodes{start}",
        caveats=weaker * (topology.enforcement != "mac-filter"),
        paths=_sampled(sampled)
        or _paths(proof) + changes * (topology.verified and bool(topology.during)),
        faults=list(dict.fromkeys(fault.message for fault in topology.faults))[:_LARGEST_GRID],
    )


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


def _paths(proof: Proof) -> list[str]:
    held = [p for p in proof.paths if (p.hops, p.hops_back) == (len(p.route) - 1,) * 2]
    direct = []
    if len(neighbours := [path for path in held if path.hops == 1]) > _MOST_DIRECT:
        direct = [f"{len(neighbours)} pairs of neighbours: 1 hop measured each way"]
        held = [path for path in held if path.hops != 1]
    detours = [
        f"{path.source} to {path.to}: {path.hops} hops out and {path.hops_back} back, where "
        f"{len(path.route) - 1} would do"
        for path in proof.paths
        if max(path.hops or 0, path.hops_back or 0) >= len(path.route)
    ]
    return (
        direct
        + detours[:_LARGEST_GRID]
        + [
            f"{' > '.join(path.route)}: {path.hops} hop{'s' * (path.hops != 1)} measured each way"
            for path in held[:_LARGEST_GRID]
        ]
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


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    places: dict[str, tuple[float, float]]
    links: list[tuple[str, str]]
    """Each is an SVG path and its state."""


def _places(topology: Topology) -> dict[str, tuple[float, float]]:
    """In steps."""
    if rows := topology.grid:
        return {role: (x, y * 0.8) for y, row in enumerate(rows) for x, role in enumerate(row)}
    if chain := topology.chain:
        # A long chain winds back and forth.
        turns = [divmod(place, 8) for place in range(len(chain))]
        return {r: (7 - x if y % 2 else x, y * 0.8) for r, (y, x) in zip(chain, turns, strict=True)}
    hub, rim = (topology.star[:1], topology.star[1:]) if topology.star else ([], topology.roles)
    radius, turn = max(0.9, len(rim) / 8), math.tau / len(rim)
    around = {
        r: (-math.cos(n * turn) * radius, -math.sin(n * turn) * radius) for n, r in enumerate(rim)
    }
    return dict.fromkeys(hub, (0.0, 0.0)) | around


def _to_scale(positions: Mapping[str, Sequence[float]]) -> dict[str, tuple[float, float]]:
    """In steps, with north up."""
    spans = (max(axis) - min(axis) for axis in zip(*positions.values(), strict=True))
    scale = (1 + 1.2 * math.sqrt(len(positions))) / (max(spans) or 1)
    return {role: (x * scale, -y * scale) for role, (x, y) in positions.items()}


def _completed(topology: Topology) -> dict[str, list[float]]:
    """A node that its map does not place is drawn beside a neighbour."""
    places = dict(topology.places or {})
    spans = (max(axis) - min(axis) for axis in zip(*places.values(), strict=True))
    gap = max(spans, default=0) / 10 or 1
    for role in (placed := list(places)):
        for turn, other in enumerate(topology.neighbours(role)):
            if other not in places:
                x, y = places[role]
                places[other] = [x + gap * math.cos(turn + 1), y + gap * math.sin(turn + 1)]
                placed.append(other)
    return places if len(places) == len(topology.roles) else {}


def drawing(point: Point, trial: TrialResult | None, seed: int) -> Drawing | None:
    """Moving nodes are drawn where the trial began."""
    roles = list(trial.nodes if trial else []) if point.mobility else point.topology.roles
    if not 0 < len(roles) <= _LARGEST_DRAWING:
        return None
    positions = point.topology.positions or _completed(point.topology)
    if point.mobility and trial:
        tracks = tracks_of(point, roles, seed, trial.repeat)
        positions = {role: track[0][1:] for role, track in tracks.items()}
    steps = _to_scale(positions) if positions else _places(point.topology)
    if point.backbone and point.backbone.host not in steps:
        steps[point.backbone.host] = (
            max(x for x, _ in steps.values()) + 1,
            steps[point.backbone.gateway][1],
        )
    left, top = (min(place[axis] for place in steps.values()) for axis in (0, 1))
    places = {
        role: (round((x - left) * _STEP + _MARGIN), round((y - top) * _STEP + _MARGIN))
        for role, (x, y) in steps.items()
    }
    links = []
    for (one, other), state in link_states(point, trial).items():
        if one in places and other in places:
            (x1, y1), (x2, y2) = places[one], places[other]
            # A leak bends, so as to pass the nodes in between.
            bend = f"Q{(x1 + x2) / 2 + 90 * (x1 == x2)} {(y1 + y2) / 2 - 90}" * (state == "leak")
            links.append((f"M{x1} {y1} {bend or 'L'} {x2} {y2}", state))
    width, height = (max(place[axis] for place in places.values()) + _MARGIN for axis in (0, 1))
    return Drawing(width, height, dict(places), links)
