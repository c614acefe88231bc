"""Links from a NetJSON or GraphML file, or from points drawn in a square."""

import json
import math
import re
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple
from xml.etree import ElementTree

from hoplab.experiment.decode import decode
from hoplab.experiment.profiles import ReadFile
from hoplab.model.problems import InvalidExperiment, quoted
from hoplab.model.topology import Geometric, Topology
from hoplab.model.units import share
from hoplab.util.seeded_random import draw

SURVEY = "hoplab-survey"
"""The `protocol` of a NetworkGraph whose links each stand for one direction, and have a loss."""
_MOST_DRAWS = 200


class Graph(NamedTuple):
    roles: list[str]
    links: list[list[str]]
    losses: dict[tuple[str, str], float] | None = None
    """Of a survey, by sender and receiver. Where there is none, nothing arrived."""


def _loss(link: Any) -> float:
    try:
        return share(link["properties"]["loss"])
    except (LookupError, TypeError, ValueError):
        ends = f"from {quoted(link['source'])} to {quoted(link['target'])}"
        raise ValueError(f"the link {ends} needs a loss of 0 to 1 in its properties") from None


def _netjson(text: str) -> Graph:
    document: Any = json.loads(text)
    try:
        if document["type"] == "NetworkCollection":
            [document] = (each for each in document["collection"] if each["type"] == "NetworkGraph")
        links = [[str(link["source"]), str(link["target"])] for link in document["links"]]
        roles = [str(node["id"]) for node in document["nodes"]]
    except (LookupError, TypeError, ValueError):
        raise ValueError("expected one NetworkGraph, with nodes and links") from None
    if document.get("protocol") != SURVEY:
        return Graph(roles, links)
    losses = {(a, b): _loss(link) for (a, b), link in zip(links, document["links"], strict=True)}
    return Graph(roles, links, losses)


def _graphml(text: str) -> Graph:
    if "<!ENTITY" in text:
        raise ValueError("it declares entities")
    graphs = ElementTree.fromstring(text).findall(".//{*}graph")
    if len(graphs) != 1 or graphs[0].find("{*}hyperedge") is not None:
        raise ValueError("expected one GraphML graph, without nested graphs or hyperedges")
    links = [[e.get("source", ""), e.get("target", "")] for e in graphs[0].iterfind("{*}edge")]
    return Graph([node.get("id", "") for node in graphs[0].iterfind("{*}node")], links)


def read_graph(path: str, read_file: ReadFile) -> Graph:
    """What a role's name cannot hold, such as the colons of a MAC address, becomes a dash."""
    try:
        text = decode(read_file(path)).strip()
        found = _graphml(text) if text.startswith("<") else _netjson(text)
    except OSError as error:
        raise ValueError(f"cannot read {quoted(path)}: {error.strerror}.") from None
    except InvalidExperiment as invalid:
        raise ValueError(f"{quoted(path)}: {invalid.problems[0].message}") from None
    except (ValueError, ElementTree.ParseError, RecursionError) as error:
        raise ValueError(f"{quoted(path)} is neither NetJSON nor GraphML: {error}.") from None
    roles = {name: re.sub(r"[^\w.-]", "-", name.strip()).lstrip(".-") for name in found.roles}
    if len({role.casefold() for role in roles.values()}) < len(found.roles):
        raise ValueError(f"{quoted(path)} has two nodes with the same id.")
    if strangers := [end for link in found.links for end in link if end not in roles]:
        raise ValueError(f"{quoted(path)} links {quoted(strangers[0])}, which is not a node of it.")
    if not (links := [[roles[one], roles[other]] for one, other in found.links if one != other]):
        raise ValueError(f"{quoted(path)} has no links.")
    losses = found.losses and {(roles[a], roles[b]): x for (a, b), x in found.losses.items()}
    return Graph(list(roles.values()), links, losses)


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
