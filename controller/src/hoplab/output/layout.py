"""Where to draw each role: at its position, or by the shape of the graph."""

import functools
import math
from collections.abc import Mapping, Sequence

from hoplab.experiment.experiment import Point
from hoplab.model.topology import Topology

Places = dict[str, tuple[float, float]]
"""In steps of about one link, with y growing downwards."""
_LARGEST_BY_DISTANCES = 300
"""Beyond this, a layout that keeps all distances takes too long."""


def places_of(point: Point, roles: Sequence[str]) -> Places:
    """For nodes that stand still. A role that is in no link gets no place."""
    topology = point.topology
    positions = topology.positions or _completed(topology)
    steps = to_scale(positions) if positions else _by_shape(topology)
    if point.backbone and point.backbone.host not in steps:
        right = max(x for x, _ in steps.values()) + 1
        steps[point.backbone.host] = right, steps[point.backbone.gateway][1]
    return {role: steps[role] for role in roles if role in steps}


def to_scale(positions: Mapping[str, Sequence[float]]) -> Places:
    """With north up."""
    spans = (max(axis) - min(axis) for axis in zip(*positions.values(), strict=True))
    scale = (1 + 1.2 * math.sqrt(len(positions))) / (max(spans) or 1)
    return {role: (x * scale, -y * scale) for role, (x, y) in positions.items()}


def _by_shape(topology: Topology) -> Places:
    if rows := topology.grid:
        return {role: (x, y * 0.8) for y, row in enumerate(rows) for x, role in enumerate(row)}
    if chain := topology.chain:
        # A long chain winds back and forth.
        width = max(8, round(1.3 * math.sqrt(len(chain))))
        turns = zip(chain, (divmod(place, width) for place in range(len(chain))), strict=True)
        return {role: (width - 1 - x if y % 2 else x, y * 0.8) for role, (y, x) in turns}
    if not (topology.star or topology.ring or topology.full):
        links = (*topology.pairs, *((sender, at) for sender, at in topology.one_way))
        return dict(_by_links(tuple(topology.roles), links))
    hub, rim = (topology.star[:1], topology.star[1:]) if topology.star else ([], topology.roles)
    radius, turn = max(0.9, len(rim) / 8), math.tau / len(rim)
    around = {
        r: (-math.cos(n * turn) * radius, -math.sin(n * turn) * radius) for n, r in enumerate(rim)
    }
    return dict.fromkeys(hub, (0.0, 0.0)) | around


@functools.lru_cache(maxsize=16)
def _by_links(roles: tuple[str, ...], links: tuple[tuple[str, str], ...]) -> Places:
    """The graph's parts lie side by side, each with its longer side across."""
    # Imported here: they are slow to load, and most topologies have a shape.
    import networkx
    import numpy as np

    graph, places, left = networkx.Graph(), Places(), 0.0
    graph.add_nodes_from(range(len(roles)))
    numbers = {role: number for number, role in enumerate(roles)}
    graph.add_edges_from((numbers[one], numbers[other]) for one, other in links)
    for members in sorted(networkx.connected_components(graph), key=len, reverse=True):
        part = graph.subgraph(members)
        if len(part) <= _LARGEST_BY_DISTANCES:
            found = networkx.kamada_kawai_layout(part)
        else:
            found = networkx.spring_layout(part, pos=networkx.spectral_layout(part), seed=1)
        spots = np.array(list(found.values()))
        spots = (spots - spots.mean(axis=0)) @ np.linalg.eigh(spots.T @ spots)[1][:, ::-1]
        spots *= 1.3 * math.sqrt(len(part)) / (np.ptp(spots[:, 0]) or 1)
        spots[:, 0] += left - spots[:, 0].min()
        places |= {roles[n]: (x, y) for n, (x, y) in zip(found, spots.tolist(), strict=True)}
        left = spots[:, 0].max() + 1
    return places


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
