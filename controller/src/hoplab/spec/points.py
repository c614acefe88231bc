"""The parts of a file that a sweep can change, validated and combined into its points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from hoplab.measurements import MEASUREMENTS
from hoplab.measurements.base import Measurement
from hoplab.protocols import PROTOCOLS
from hoplab.protocols.base import Protocol
from hoplab.spec import limits
from hoplab.spec.base import Section, fold
from hoplab.spec.checker import Checker
from hoplab.spec.experiment import Point
from hoplab.spec.medium import Medium
from hoplab.spec.misbehave import Cheats, idle_cheats
from hoplab.spec.problems import Path
from hoplab.spec.radio import Radio, Routing
from hoplab.spec.sweep import Choice, Sweep
from hoplab.spec.topology import Topology
from hoplab.spec.tree import Node

Value = TypeVar("Value")


@dataclass
class _Checked(Generic[Value]):
    node: Node
    value: Value
    params: dict[str, Any]
    size: int


class _Part(Generic[Value]):
    """A top-level key, validated once for each way the sweep can fill it."""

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
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items()}
    return value.model_dump(mode="json", exclude_unset=True) if isinstance(value, Section) else None


def _follow(data: Any, path: Path) -> Any:
    for part in path:
        if isinstance(data, dict):
            data = {fold(key): value for key, value in data.items()}.get(str(part))
        else:
            data = data[part] if isinstance(data, list) and isinstance(part, int) else None
    return data


def _with_type(node: Node) -> Node:
    """A bare word stands for `{type: word}`."""
    if isinstance(node.value, str):
        return replace(node, value={"type": node}, keys={"type": replace(node, value="type")})
    return node


def _protocol(checker: Checker, node: Node, path: Path) -> Protocol | None:
    return checker.typed(PROTOCOLS, _with_type(node), path)


def _named(checker: Checker, model: type[Section], node: Node, path: Path) -> Section | None:
    return checker.section(model, _with_type(node), path)


def _measure(checker: Checker, node: Node, path: Path) -> list[Measurement] | None:
    if not isinstance(node.value, list):
        checker.expect(node, path, "a list, as in [{type: rtt, from: a, to: b}]")
        return None
    if not 1 <= len(node.value) <= limits.MEASUREMENTS:
        checker.report(node, path, f"give 1 to {limits.MEASUREMENTS} measurements.")
        return None
    steps = [checker.typed(MEASUREMENTS, n, (*path, i)) for i, n in enumerate(node.value)]
    return [step for step in steps if step] if all(steps) else None


def expand(root: Node, sweep: Sweep, checker: Checker) -> list[Point] | None:
    checks: dict[str, Callable[[Node, Path], Any]] = {
        "topology": partial(checker.section, Topology),
        "protocol": partial(_protocol, checker),
        "measure": partial(_measure, checker),
        "medium": partial(_named, checker, Medium),
        "radio": partial(_named, checker, Radio),
        "routing": partial(_named, checker, Routing),
        "misbehave": partial(checker.by_role, Cheats),
    }
    given = {key: root.child(key) for key in checks}
    given["protocol"] = given["protocol"] or Node("plain", 1, 1)
    parts = {key: _Part(node, (key,), sweep, checks[key]) for key, node in given.items() if node}
    others = (root.nearest((key,)) for key in root.keys if fold(key) != "sweep")
    sweep.report_unused({name for node in others for name in sweep.reachable(node)})

    points, size = [], 0
    for choice in sweep.choices():
        valid = {key: checked for key, part in parts.items() if (checked := part.at(choice))}
        size += sum(checked.size for checked in valid.values())
        if size > limits.EXPANDED_VALUES:
            message = f"expands to more than the limit of {limits.EXPANDED_VALUES:,} values."
            checker.report(root.key("sweep") or root, ("sweep",), message)
            return None
        if not {"topology", "measure"} <= valid.keys():
            continue
        _check_routes(valid["topology"].value, valid["measure"], checker)
        if len(valid) == len(parts):
            used = {name: value for c in valid.values() for name, value in c.params.items()}
            params = {name: used.get(name, choice[name].plain()) for name in choice}
            point = Point(params=params, **{key: checked.value for key, checked in valid.items()})
            _check_together(point, {key: checked.node for key, checked in valid.items()}, checker)
            points.append(point)
    return points if len(points) == sweep.size else None


def _check_together(point: Point, nodes: Mapping[str, Node], checker: Checker) -> None:
    for role, why in idle_cheats(point.misbehave, point.topology, point.protocol, point.measure):
        checker.report(nodes["misbehave"].nearest((role,)), ("misbehave", role), why)
    named_links = {
        ("medium", "links"): [link.between for link in point.medium.links] if point.medium else [],
        ("radio", "bluetooth"): point.radio.bluetooth if point.radio else [],
    }
    for (section, key), pairs in named_links.items():
        for index, (one, other) in enumerate(pairs):
            if other not in point.topology.neighbours(one):
                message = f"{one} and {other} are not neighbours in the topology."
                checker.report(nodes[section].nearest((key, index)), (section, key, index), message)
    for index, step in enumerate(point.measure):
        if misfit := step.misfit(point.topology, point.radio or Radio()):
            checker.report(nodes["measure"].nearest((index,)), ("measure", index), misfit)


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
