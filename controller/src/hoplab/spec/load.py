"""From the bytes of a file to an experiment, or to a list of all its mistakes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from hoplab.measurements import MEASUREMENTS
from hoplab.measurements.base import Measurement
from hoplab.protocols import PROTOCOLS
from hoplab.protocols.base import Protocol
from hoplab.spec import limits, tree
from hoplab.spec.base import Section, check_name, fold
from hoplab.spec.checker import Checker
from hoplab.spec.decode import decode
from hoplab.spec.experiment import Experiment, Header, NodeChoice, Point
from hoplab.spec.problems import InvalidExperiment, Path, quoted
from hoplab.spec.sweep import Choice, Sweep
from hoplab.spec.topology import Topology
from hoplab.spec.tree import Node

KEYS = [
    "name",
    "description",
    "nodes",
    "topology",
    "protocol",
    "measure",
    "sweep",
    "repeat",
    "seed",
]
REQUIRED = ["name", "nodes", "topology", "measure"]

Value = TypeVar("Value")


def load(source: bytes | str, filename: str = "experiment") -> Experiment:
    try:
        data = source if isinstance(source, bytes) else source.encode(errors="replace")
        root, problems = tree.parse(decode(data))
        checker = Checker(problems)
        experiment = _experiment(root, checker)
        if checker.problems or experiment is None:
            raise InvalidExperiment(checker.problems)
    except InvalidExperiment as invalid:
        raise InvalidExperiment(invalid.problems, filename) from None
    return experiment


def _experiment(root: Node, checker: Checker) -> Experiment | None:
    if not isinstance(root.value, dict):
        checker.expect(root, (), f"a mapping with the keys {', '.join(REQUIRED)}")
        return None
    checker.keys(root, (), KEYS, REQUIRED)
    kept = {k: v for k, v in root.value.items() if fold(k) in REQUIRED or not v.is_null}
    root = replace(root, value=kept, keys={key: root.keys[key] for key in kept})

    header = checker.values(Header, root, ())
    nodes = _nodes(root.child("nodes"), checker)
    sweep = Sweep(root.child("sweep"), checker)
    if (trials := sweep.size * (header.repeat if header else 1)) > limits.TRIALS:
        key = "sweep" if sweep.size > 1 else "repeat"
        count = f"{trials:,}" if trials < 10**12 else "over a trillion"
        message = f"{count} trials; the limit is {limits.TRIALS:,}. Split the experiment."
        checker.report(root.key(key) or root, (key,), message)
        return None
    points = _points(root, sweep, checker)
    if not header or not nodes or not points:
        return None
    _check_all_roles_linked(root, points, checker)
    return Experiment(**dict(header), nodes=nodes, points=points)


def _nodes(node: Node | None, checker: Checker) -> dict[str, NodeChoice] | None:
    if node is None:
        return None
    if isinstance(node.value, str):
        checker.expect(node, ("nodes",), "a list of roles, as in [a, b, c]")
        return None
    if not 2 <= len(node.value) <= limits.ROLES:
        checker.report(node, ("nodes",), f"give 2 to {limits.ROLES:,} roles.")
        return None

    names = list(node.keys.values()) if isinstance(node.value, dict) else node.value
    roles: dict[str, str] = {}
    nodes: dict[str, NodeChoice] = {}
    for index, name in enumerate(names):
        path: Path = ("nodes", str(name.value) if node.keys else index)
        if not isinstance(name.value, str):
            checker.expect(name, path, "a role; to choose nodes, write {a: {name: pi-1}, b: {}}")
            continue
        try:
            role = check_name(name.value.strip())
        except ValueError as error:
            checker.report(name, path, str(error))
            role = quoted(name.value)[1:-1]
        if fold(role) in roles:
            checker.report(name, path, f"role {quoted(role)} is listed twice. Keep one.")
        roles[fold(role)] = role
        details = node.value[name.value] if isinstance(node.value, dict) else None
        chosen = (
            checker.section(NodeChoice, details, path) if details and not details.is_null else None
        )
        if (
            chosen
            and chosen.name
            and any(fold(n.name or "") == fold(chosen.name) for n in nodes.values())
        ):
            checker.report(name, path, f"node {quoted(chosen.name)} already plays another role.")
        nodes[role] = chosen or NodeChoice()
    checker.roles = roles or None
    return nodes


@dataclass
class _Checked(Generic[Value]):
    node: Node
    value: Value
    params: dict[str, Any]
    size: int


class _Part(Generic[Value]):
    """Topology, protocol or measure: validated once for each way the sweep can fill it."""

    def __init__(
        self, node: Node, path: Path, sweep: Sweep, check: Callable[[Node, Path], Value | None]
    ) -> None:
        self._node, self._path, self._sweep, self._check = node, path, sweep, check
        self.variables = sweep.reachable(node)
        self._known: dict[tuple[Node, ...], _Checked[Value] | None] = {}

    def at(self, choice: Choice) -> _Checked[Value] | None:
        key = tuple(choice[name] for name in self.variables)
        if key not in self._known:
            self._known[key] = self._validate(choice)
        return self._known[key]

    def _validate(self, choice: Choice) -> _Checked[Value] | None:
        filled = self._sweep.fill(self._node, self._path, choice)
        if not filled.node or (value := self._check(filled.node, self._path)) is None:
            return None
        # Read back from the model, so that `1 kB` and `1000` give the same parameter.
        written = _as_written(value) if filled.uses else None
        params = {name: _follow(written, where) for name, where in filled.uses.items()}
        return _Checked(filled.node, value, params, filled.size)


def _as_written(value: object) -> Any:
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return value.model_dump(mode="json", exclude_unset=True) if isinstance(value, Section) else None


def _follow(data: Any, path: Path) -> Any:
    for part in path:
        if isinstance(data, dict):
            data = {fold(key): value for key, value in data.items()}.get(str(part))
        else:
            data = data[part] if isinstance(data, list) and isinstance(part, int) else None
    return data


def _points(root: Node, sweep: Sweep, checker: Checker) -> list[Point] | None:
    def check_topology(node: Node, path: Path) -> Topology | None:
        return checker.section(Topology, node, path)

    def check_protocol(node: Node, path: Path) -> Protocol | None:
        if isinstance(node.value, str):
            node = replace(node, value={"type": node}, keys={"type": replace(node, value="type")})
        return checker.typed(PROTOCOLS, node, path)

    def check_measure(node: Node, path: Path) -> list[Measurement] | None:
        if not isinstance(node.value, list):
            checker.expect(node, path, "a list, as in [{type: rtt, from: a, to: b}]")
            return None
        if not 1 <= len(node.value) <= limits.MEASUREMENTS:
            checker.report(node, path, f"give 1 to {limits.MEASUREMENTS} measurements.")
            return None
        steps = [checker.typed(MEASUREMENTS, n, (*path, i)) for i, n in enumerate(node.value)]
        return [step for step in steps if step] if all(steps) else None

    def part(key: str, check: Callable[[Node, Path], Value | None]) -> _Part[Value] | None:
        node = root.child(key) or (Node("plain", 1, 1) if key == "protocol" else None)
        return _Part(node, (key,), sweep, check) if node else None

    topologies = part("topology", check_topology)
    protocols = part("protocol", check_protocol)
    measures = part("measure", check_measure)
    sweep.report_unused(
        {
            name
            for key, node in root.keys.items()
            if fold(key) != "sweep"
            for name in sweep.reachable(root.nearest((key,)))
        }
    )

    points, size = [], 0
    for choice in sweep.choices():
        topology = topologies.at(choice) if topologies else None
        protocol = protocols.at(choice) if protocols else None
        measure = measures.at(choice) if measures else None
        size += sum(checked.size for checked in (topology, protocol, measure) if checked)
        if size > limits.EXPANDED_VALUES:
            message = f"expands to more than the limit of {limits.EXPANDED_VALUES:,} values."
            checker.report(root.key("sweep") or root, ("sweep",), message)
            return None
        if topology and measure:
            _check_routes(topology.value, measure, checker)
        if topology and protocol and measure:
            used = topology.params | protocol.params | measure.params
            params = {name: used.get(name, choice[name].plain()) for name in choice}
            points.append(
                Point(
                    params=params,
                    topology=topology.value,
                    protocol=protocol.value,
                    measure=measure.value,
                )
            )
    return points if len(points) == sweep.size else None


def _check_routes(
    topology: Topology, measure: _Checked[list[Measurement]], checker: Checker
) -> None:
    for index, step in enumerate(measure.value):
        for source, destination in step.paths:
            route = topology.route(source, destination)
            if route and len(route) - 1 <= limits.HOPS:
                continue
            what = f"more than {limits.HOPS} hops" if route else "no route"
            message = f"the topology has {what} from {source} to {destination}. Add a link."
            checker.report(measure.node.nearest((index,)), ("measure", index), message)


def _check_all_roles_linked(root: Node, points: list[Point], checker: Checker) -> None:
    topologies = {id(point.topology): point.topology for point in points}.values()
    linked = {role for topology in topologies for role in topology.roles}
    for role in (checker.roles or {}).values():
        if role not in linked:
            message = f"role {quoted(role)} has no link. Add it here, or remove it from nodes."
            checker.report(root.nearest(("topology",)), ("topology",), message)
