"""Turns what a file only describes into links and pairs. A run keeps those, so it can be replayed
without the graph's file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hoplab.experiment import twin
from hoplab.experiment.checker import Checker
from hoplab.experiment.graphs import Graph, geometric_links, read_graph
from hoplab.experiment.movement import read_tracks
from hoplab.experiment.parts import Drawn
from hoplab.experiment.profiles import ReadFile
from hoplab.experiment.tree import Node
from hoplab.kinds.measurements.base import Measurement
from hoplab.model import limits
from hoplab.model.backbone import Backbone
from hoplab.model.medium import LinkQuality, Medium
from hoplab.model.mobility.section import Mobility, Track
from hoplab.model.problems import quoted
from hoplab.model.section import fold
from hoplab.model.topology import Topology

Placed = list[tuple[int, Measurement]]
"""Each with the place in the file's list that it came from."""


def _misfit(backbone: Backbone, topology: Topology, mobility: Mobility | None) -> str | None:
    if mobility:
        return "a backbone cannot be used with mobility. Remove one."
    if backbone.host in topology.roles:
        return f"the host {backbone.host} has no radio. Remove it from the topology."
    if backbone.gateway not in topology.roles:
        return f"the gateway {backbone.gateway} has no radio link. Add it to the topology."
    return None


class Resolver:
    def __init__(self, checker: Checker, read_file: ReadFile, node_of: Mapping[str, str]) -> None:
        """`node_of` gives each role the node that it asks for, or else its own name."""
        self._checker, self._read_file, self._node_of = checker, read_file, node_of
        self._media: dict[int, Medium | None] = {}
        self.has_survey = False
        self._graphs: dict[str, Graph] = {}
        self._qualities: dict[int, list[LinkQuality]] = {}
        self._topologies: dict[int, Topology | None] = {}
        self._pairs: dict[tuple[int, str], list[tuple[str, str]]] = {}
        self._tracks: dict[tuple[str, ...], dict[str, Track] | None] = {}
        self._roles = list((checker.roles or {}).values())
        self._everyone = Topology.model_construct(full=self._roles)
        self._searched = 0
        self._host: str | None = None
        self.added = 0
        """Values that the points have, beyond those of the file."""

    def space(self, values: Mapping[str, Any], nodes: Mapping[str, Node]) -> dict[str, Any] | None:
        """The topology, the movement and the medium, with what their files say."""
        medium, mobility = values.get("medium"), values.get("mobility")
        backbone = values.get("backbone")
        self._host = backbone and backbone.host
        if not (topology := self._topology(values["topology"], medium, nodes["topology"])):
            return None
        if mobility and not (mobility := self._mobility(mobility, topology, nodes["mobility"])):
            return None
        if medium and not (medium := self._medium(medium, nodes["medium"])):
            return None
        if losses := self._qualities.get(id(topology)):
            if medium and medium.file:
                why = "the topology's map gives the losses already. Remove one of the two."
                self._checker.report(nodes["medium"].nearest(("file",)), ("medium", "file"), why)
                return None
            medium = (medium or Medium()).with_survey(losses)
            self.added += 7 * len(losses)
        if backbone:
            if misfit := _misfit(backbone, topology, mobility):
                self._checker.report(nodes["backbone"], ("backbone",), misfit)
                return None
            topology = topology.with_wire(backbone.gateway, backbone.host)
            # The air also carries the cable.
            medium = medium or (Medium() if backbone.rate or backbone.delay else None)
        return {"topology": topology, "mobility": mobility, "medium": medium}

    def _medium(self, given: Medium, node: Node) -> Medium | None:
        if not given.file:
            return given
        if id(given) not in self._media:
            try:
                losses = self._losses(self._graph(given.file))
                self._media[id(given)] = given.with_survey(twin.qualities_of(losses))
            except ValueError as error:
                self._media[id(given)] = None
                self._checker.report(node.nearest(("file",)), ("medium", "file"), str(error))
        if found := self._media[id(given)]:
            self.added += 7 * len(found.surveyed)
        return found

    def _graph(self, path: str) -> Graph:
        if path not in self._graphs:
            self._spend(limits.FILE_BYTES // 4)
            self._graphs[path] = read_graph(path, self._read_file)
        self._spend(len(self._graphs[path].links))
        return self._graphs[path]

    def _losses(self, survey: Graph) -> twin.Losses:
        self._spend(10 * len(self._node_of) ** 2)
        self.has_survey = True
        return twin.losses_by_role(survey, self._node_of)

    def _mobility(self, given: Mobility, topology: Topology, node: Node) -> Mobility | None:
        if not given.file:
            return given
        moving = [role for role in self._roles if role not in (topology.positions or {})]
        if (key := (given.file, *moving)) not in self._tracks:
            try:
                self._spend(limits.FILE_BYTES // 4)
                self._tracks[key] = read_tracks(given.file, self._read_file, moving)
            except ValueError as error:
                self._tracks[key] = None
                self._checker.report(node.nearest(("file",)), ("mobility", "file"), str(error))
        if not (tracks := self._tracks[key]):
            return None
        self.added += sum(map(len, tracks.values()))
        return given.model_copy(update={"waypoints": tracks})

    def _topology(self, given: Topology, medium: Medium | None, node: Node) -> Topology | None:
        if given.range == "auto" or (given.positions and not given.range):
            if not (medium and medium.path_loss and medium.preset.phy):
                message = "give a range in metres, or a medium with path_loss."
                self._checker.report(node.nearest(("range",)), ("topology",), message)
                return None
            carries = medium.path_loss.range(medium.preset.phy, medium.rate)
            return given.model_copy(update={"range": max(carries, 0.01)})
        if not (given.file or given.random):
            return given
        if id(given) not in self._topologies:
            self._topologies[id(given)] = self._with_links(given, node)
        if found := self._topologies[id(given)]:
            self.added += 3 * len(found.pairs)
        return found

    def measure(
        self, given: Sequence[Measurement | Drawn], topology: Topology | None, node: Node
    ) -> Placed | None:
        """`topology` is None if the nodes move."""
        placed: Placed = []
        for index, each in enumerate(given):
            try:
                steps = self._drawn(each, topology, index) if isinstance(each, Drawn) else [each]
                placed += [(index, step) for step in steps]
                if len(placed) > limits.MEASUREMENTS:
                    raise ValueError(f"that makes over {limits.MEASUREMENTS} measurements.")
            except ValueError as error:
                where = node.nearest((index, "pairs"))
                self._checker.report(where, ("measure", index, "pairs"), str(error))
                return None
        self.added += 10 * (len(placed) - len(given))
        return placed

    def _with_links(self, given: Topology, node: Node) -> Topology | None:
        key = "file" if given.file else "random"
        if not (roles := self._checker.roles):
            return None
        try:
            if given.random:
                placed = [role for role in roles.values() if role != self._host]
                links = geometric_links(given.random, placed, self._spend)
            elif (graph := self._graph(given.file or "")).losses:
                found = twin.links_of(self._losses(graph))
                more = [pair for pair in found["one_way"] if pair not in given.one_way]
                return given.model_copy(update=found | {"one_way": given.one_way + more})
            else:
                return self._of_map(given, graph, roles)
        except ValueError as error:
            self._checker.report(node.nearest((key,)), ("topology", key), str(error))
            return None
        return given.model_copy(update={"links": links})

    def _of_map(self, given: Topology, whole: Graph, roles: Mapping[str, str]) -> Topology:
        parts = whole.parts()
        named = (p for p in parts if given.keep == "all" or any(fold(role) in roles for role in p))
        graph = whole.kept({role for part in list(named) or parts[:1] for role in part})
        if strangers := [role for role in graph.roles if fold(role) not in roles]:
            hint = "Add it to nodes, or leave nodes out"
            raise ValueError(f"its node {quoted(strangers[0])} is no role. {hint}.")
        try:
            losses = graph.quality_losses() if "quality" in given.use else {}
            places = graph.positions() if "positions" in given.use else {}
        except ValueError as error:
            raise ValueError(f"{quoted(given.file or '')}: {error}.") from None
        found = given.model_copy(
            update={
                "links": [[roles[fold(end)] for end in link] for link in graph.links],
                "places": {roles[fold(role)]: place for role, place in places.items()} or None,
                "left_out": whole.left_out(set(graph.roles)),
            }
        )
        by_role = {(roles[fold(a)], roles[fold(b)]): loss for (a, b), loss in losses.items()}
        self._qualities[id(found)] = twin.qualities_of(by_role)
        return found

    def _drawn(self, asked: Drawn, topology: Topology | None, index: int) -> Iterator[Measurement]:
        if not topology and asked.pairs.hops:
            raise ValueError("the routes of moving nodes have no fixed length. Remove hops.")
        topology = topology or self._everyone
        if (key := (id(topology), repr(asked.pairs))) not in self._pairs:
            self._spend(len(topology.roles) * (len(topology.roles) + len(topology.pairs)))
            self._pairs[key] = asked.pairs.drawn(topology)
        for number, (source, to) in enumerate(self._pairs[key]):
            leads = {"alongside": False} if index == number == 0 else {}
            yield asked.step.model_copy(update={"source": source, "to": to} | leads)

    def _spend(self, work: int) -> None:
        self._searched += work
        if self._searched > limits.PAIRS_SEARCHED:
            raise ValueError("too many pairs of roles to search. Use fewer roles, or fewer graphs.")
