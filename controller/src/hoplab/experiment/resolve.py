"""Turns what a file only describes into links and pairs. A run keeps those, so it can be replayed
without the graph's file."""

from collections.abc import Iterator, Sequence

from hoplab.experiment.checker import Checker
from hoplab.experiment.graphs import geometric_links, read_graph
from hoplab.experiment.parts import Drawn
from hoplab.experiment.profiles import ReadFile
from hoplab.experiment.tree import Node
from hoplab.kinds.measurements.base import Measurement
from hoplab.model import limits
from hoplab.model.problems import quoted
from hoplab.model.section import fold
from hoplab.model.topology import Topology

Placed = list[tuple[int, Measurement]]
"""Each with the place in the file's list that it came from."""


class Resolver:
    def __init__(self, checker: Checker, read_file: ReadFile) -> None:
        self._checker, self._read_file = checker, read_file
        self._topologies: dict[int, Topology | None] = {}
        self._pairs: dict[tuple[int, str], list[tuple[str, str]]] = {}
        self._searched = 0
        self.added = 0
        """Values that the points have, beyond those of the file."""

    def topology(self, given: Topology, node: Node) -> Topology | None:
        if not (given.file or given.random):
            return given
        if id(given) not in self._topologies:
            self._topologies[id(given)] = self._with_links(given, node)
        if found := self._topologies[id(given)]:
            self.added += 3 * len(found.pairs)
        return found

    def measure(
        self, given: Sequence[Measurement | Drawn], topology: Topology, node: Node
    ) -> Placed | None:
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
                links = geometric_links(given.random, list(roles.values()), self._spend)
            else:
                self._spend(limits.FILE_BYTES // 4)
                graph = read_graph(given.file or "", self._read_file)
                if strangers := [role for role in graph.roles if fold(role) not in roles]:
                    hint = "Add it to nodes, or leave nodes out"
                    raise ValueError(f"its node {quoted(strangers[0])} is no role. {hint}.")
                links = [[roles[fold(end)] for end in link] for link in graph.links]
        except ValueError as error:
            self._checker.report(node.nearest((key,)), ("topology", key), str(error))
            return None
        return given.model_copy(update={"links": links})

    def _drawn(self, asked: Drawn, topology: Topology, index: int) -> Iterator[Measurement]:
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
