"""Links from a map's file, or from points drawn in a square."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from itertools import combinations
from typing import NamedTuple
from xml.etree import ElementTree

from hoplab.experiment.decode import decode
from hoplab.experiment.map_formats import SURVEY as SURVEY
from hoplab.experiment.map_formats import Map, parse_map, positions_of, qualities_of
from hoplab.experiment.profiles import ReadFile
from hoplab.model import limits
from hoplab.model.problems import InvalidExperiment, quoted
from hoplab.model.topology import Geometric, Topology
from hoplab.util.seeded_random import draw
from hoplab.util.words import counted

_MOST_DRAWS = 200


class Graph(NamedTuple):
    roles: list[str]
    links: list[list[str]]
    losses: dict[tuple[str, str], float] | None = None
    """Of a survey, by sender and receiver. Where there is none, nothing arrived."""
    source: Map | None = None

    def parts(self) -> list[list[str]]:
        """Sets of roles that links join, the largest first. A role without a link is in none."""
        topology, seen, parts = Topology.of(self.links), set[str](), []
        for role in self.roles:
            if role not in seen and (others := topology.next_hops(role)):
                parts.append([role, *others])
                seen.update(others)
        return sorted(parts, key=len, reverse=True)

    def kept(self, roles: Collection[str]) -> "Graph":
        links = [link for link in self.links if link[0] in roles]
        return Graph([role for role in self.roles if role in roles], links, None, self.source)

    def left_out(self, kept: Collection[str]) -> str | None:
        """In words."""
        parts = self.parts()
        others = [part for part in parts if part[0] not in kept]
        words = list(self.source.skipped) if self.source else []
        if alone := len(self.roles) - sum(map(len, parts)):
            words.append(f"{counted(alone, 'node')} without a link")
        if others:
            nodes = counted(sum(map(len, others)), "node")
            words.append(f"{nodes} in {counted(len(others), 'separate part')}")
        return ", ".join(words) or None

    def quality_losses(self) -> dict[tuple[str, str], float]:
        assert self.source
        if not (qualities := qualities_of(self.source)):
            raise ValueError("it gives no link a quality. Remove quality from use")
        ways = {(_role(a), _role(b)): 1 - quality for (a, b), quality in qualities.items()}
        roles = set(self.roles)
        return {(a, b): loss for (a, b), loss in ways.items() if a in roles and a != b}

    def positions(self) -> dict[str, list[float]]:
        assert self.source
        roles = set(self.roles)
        nodes = [node for node in self.source.nodes if _role(node) in roles]
        if not (positions := positions_of(self.source, nodes)):
            raise ValueError("it gives no node a position. Remove positions from use")
        return {_role(node): position for node, position in positions.items()}


def _role(node: str) -> str:
    """What a role's name cannot hold, such as the colons of a MAC address, becomes a dash."""
    return re.sub(r"[^\w.-]", "-", node.strip()).lstrip(".-")


def read_graph(path: str, read_file: ReadFile) -> Graph:
    try:
        found = parse_map(decode(read_file(path), limits.MAP_BYTES).strip())
    except OSError as error:
        raise ValueError(f"cannot read {quoted(path)}: {error.strerror}.") from None
    except InvalidExperiment as invalid:
        raise ValueError(f"{quoted(path)}: {invalid.problems[0].message}") from None
    except (ValueError, ElementTree.ParseError, RecursionError) as error:
        formats = "neither NetJSON nor GraphML, nor a map of meshviewer or meshnet-lab"
        raise ValueError(f"{quoted(path)} is {formats}: {error}.") from None
    roles = {name: _role(name) for name in found.nodes}
    if len({role.casefold() for role in roles.values()}) < len(found.nodes):
        raise ValueError(f"{quoted(path)} has two nodes with the same id.")
    if strangers := [end for link in found.links for end in link if end not in roles]:
        raise ValueError(f"{quoted(path)} links {quoted(strangers[0])}, which is not a node of it.")
    if not (links := [[roles[one], roles[other]] for one, other in found.links if one != other]):
        raise ValueError(f"{quoted(path)} has no links.")
    losses = found.losses and {(roles[a], roles[b]): x for (a, b), x in found.losses.items()}
    return Graph(list(roles.values()), links, losses, found)


def geometric_links(
    shape: Geometric, roles: Sequence[str], spend: Callable[[int], None]
) -> list[list[str]]:
    """Drawn again until every role can reach every other. `spend` is told the work before."""
    for attempt in range(_MOST_DRAWS):
        spend(len(roles) ** 2)
        places = [
            [draw(f"{shape.seed}:{attempt}:{number}:{axis}", 6) / 2**48 for axis in "xy"]
            for number in range(len(roles))
        ]
        pairs = combinations(zip(roles, places, strict=True), 2)
        links = [
            [a, b] for (a, here), (b, there) in pairs if math.dist(here, there) <= shape.radius
        ]
        if links and len(Topology.of(links).next_hops(roles[0])) == len(roles) - 1:
            return links
    raise ValueError(f"none of {_MOST_DRAWS} draws connects all roles. Raise radius.")
