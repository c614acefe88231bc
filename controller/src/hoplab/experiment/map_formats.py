"""The formats in which networks publish their maps."""

import json
import math
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from hoplab.model.problems import quoted
from hoplab.model.units import share
from hoplab.util.words import counted

SURVEY = "hoplab-survey"
"""The `protocol` of a NetworkGraph whose links each stand for one direction, and have a loss."""
_METRES_PER_DEGREE = 111_195

Way = tuple[str, str]
"""A sender and a receiver."""


@dataclass
class Map:
    """By the file's own ids."""

    nodes: list[str] = field(default_factory=list)
    links: list[Way] = field(default_factory=list)
    losses: dict[Way, float] | None = None
    """Of a survey. Where there is none, nothing arrived."""
    qualities: list[tuple[Way, Any]] = field(default_factory=list)
    """The share of frames that arrive. Unchecked, as is the next, since few files use them."""
    degrees: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """Latitude and longitude."""
    metres: dict[str, Any] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """In words."""

    def link(self, link: Any, there: Any = None, back: Any = None) -> None:
        way = (str(link["source"]), str(link["target"]))
        self.links.append(way)
        given = ((way, there), (way[::-1], back))
        self.qualities += [(ends, quality) for ends, quality in given if quality is not None]

    def place(self, node: str, latitude: Any, longitude: Any) -> None:
        if latitude is not None and longitude is not None:
            self.degrees[node] = (latitude, longitude)


def parse_map(text: str) -> Map:
    if text.startswith("<"):
        return _graphml(text)
    document: Any = json.loads(text)
    try:
        if "type" in document:
            return _netjson(document)
        is_meshviewer = any("node_id" in node for node in document.get("nodes", []))
        return _meshviewer(document) if is_meshviewer else _meshnet_lab(document)
    except (LookupError, TypeError, AttributeError):
        raise ValueError("expected nodes with an id, and links with source and target") from None


def _meshnet_lab(document: Any) -> Map:
    """Its links alone make a network, so it may leave nodes unlisted."""
    found = Map([str(node["id"]) for node in document.get("nodes", [])])
    for node in document.get("nodes", []):
        found.place(str(node["id"]), node.get("x"), node.get("y"))
    for link in document["links"]:
        found.link(link, link.get("source_tq"), link.get("target_tq"))
    listed = set(found.nodes)
    found.nodes += dict.fromkeys(end for way in found.links for end in way if end not in listed)
    return found


def _meshviewer(document: Any) -> Map:
    online = [node for node in document["nodes"] if node.get("is_online", True)]
    found = Map([str(node["node_id"]) for node in online])
    for name, node in zip(found.nodes, online, strict=True):
        location = node.get("location") or {}
        found.place(name, location.get("latitude"), location.get("longitude"))
    listed = set(found.nodes)
    links = document["links"]
    for link in (each for each in links if {str(each["source"]), str(each["target"])} <= listed):
        found.link(link, link.get("source_tq"), link.get("target_tq"))
    if offline := len(document["nodes"]) - len(online):
        found.skipped.append(counted(offline, "offline node"))
    if dangling := len(links) - len(found.links):
        found.skipped.append(f"{counted(dangling, 'link')} to nodes that are not online")
    return found


def _netjson(document: Any) -> Map:
    members = document["collection"] if document["type"] == "NetworkCollection" else [document]
    graphs = [each for each in members if each["type"] == "NetworkGraph"]
    if not graphs:
        raise ValueError("expected a NetworkGraph, with nodes and links")
    graph = max(graphs, key=lambda each: len(each["links"]))
    found = Map([str(node["id"]) for node in graph["nodes"]])
    if len(graphs) > 1:
        found.skipped.append(f"{counted(len(graphs) - 1, 'further graph')} of the collection")
    for name, node in zip(found.nodes, graph["nodes"], strict=True):
        own = _mapping(node.get("properties"))
        location = _mapping(node.get("location") or own.get("location"))
        found.place(name, location.get("lat"), location.get("lng"))
        found.metres |= {name: own["position"]} if "position" in own else {}
    for link in graph["links"]:
        own, cost = _mapping(link.get("properties")), link.get("cost")
        each = _each_way(cost) if str(graph.get("metric")).upper() == "ETX" else None
        found.link(link, own.get("neighbor_link_quality", each), own.get("link_quality", each))
    if graph.get("protocol") == SURVEY:
        found.losses = dict(zip(found.links, map(_loss, graph["links"]), strict=True))
    return found


def _each_way(etx: Any) -> Any:
    """ETX is one over the product of both directions. What is no number is refused on use."""
    try:
        return max(float(etx), 1) ** -0.5
    except (TypeError, ValueError, OverflowError):
        return etx


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _loss(link: Any) -> float:
    try:
        return share(link["properties"]["loss"])
    except (LookupError, TypeError, ValueError):
        ends = f"from {quoted(link['source'])} to {quoted(link['target'])}"
        raise ValueError(f"the link {ends} needs a loss of 0 to 1 in its properties") from None


def _graphml(text: str) -> Map:
    if "<!ENTITY" in text:
        raise ValueError("it declares entities")
    root = ElementTree.fromstring(text)
    graphs = root.findall(".//{*}graph")
    if len(graphs) != 1 or graphs[0].find("{*}hyperedge") is not None:
        raise ValueError("expected one GraphML graph, without nested graphs or hyperedges")
    names = {key.get("id"): key.get("attr.name", "").lower() for key in root.iterfind("{*}key")}
    found = Map()
    for node in graphs[0].iterfind("{*}node"):
        found.nodes.append(name := node.get("id", ""))
        own = {names.get(data.get("key")): data.text for data in node.iterfind("{*}data")}
        found.place(name, own.get("latitude"), own.get("longitude"))
    for edge in graphs[0].iterfind("{*}edge"):
        found.link({end: edge.get(end, "") for end in ("source", "target")})
    return found


def qualities_of(found: Map) -> dict[Way, float]:
    """Of parallel links, the best counts."""
    best: dict[Way, float] = {}
    for way, value in found.qualities:
        what = f"the quality from {quoted(way[0])} to {quoted(way[1])}"
        best[way] = max(best.get(way, 0), _number(value, what, 0, 1))
    return best


def positions_of(found: Map, nodes: list[str]) -> dict[str, list[float]]:
    """Metres east and north of their middle. That is near enough for a town."""
    degrees = {
        node: [
            _number(value, f"the position of {quoted(node)}", -most, most)
            for value, most in zip(found.degrees[node], (90, 180), strict=True)
        ]
        for node in nodes
        if node in found.degrees
    }
    middle = [sum(axis) / len(degrees) for axis in zip(*degrees.values(), strict=True)]
    positions = {
        node: [
            round((east - middle[1]) * _METRES_PER_DEGREE * math.cos(math.radians(middle[0])), 2),
            round((north - middle[0]) * _METRES_PER_DEGREE, 2),
        ]
        for node, (north, east) in degrees.items()
    }
    for node in (node for node in nodes if node in found.metres):
        what, given = f"the position of {quoted(node)}", found.metres[node]
        if not isinstance(given, list) or len(given) != 2:
            raise ValueError(f"{what} must be [x, y] in metres")
        positions[node] = [_number(value, what, -4e7, 4e7) for value in given]
    return positions


def _number(value: Any, what: str, least: float, most: float) -> float:
    try:
        if least <= (number := float(value)) <= most:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(
        f"{what} has {quoted(str(value))}, and not a number from {least:g} to {most:g}"
    )
