"""The parts of a file that a sweep can change, validated and combined into its points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hoplab.experiment.checker import Checker
from hoplab.experiment.cross_checks import check_routes, check_together
from hoplab.experiment.experiment import Point
from hoplab.experiment.parts import Drawn, readers
from hoplab.experiment.resolve import Resolver
from hoplab.experiment.sweep import Choice, Sweep, references
from hoplab.experiment.tree import Node, typed
from hoplab.model import limits
from hoplab.model.problems import KeyPath
from hoplab.model.section import Section, fold

Value = TypeVar("Value")


@dataclass
class _Checked(Generic[Value]):
    node: Node
    value: Value
    params: dict[str, Any]
    texts: dict[str, Any]
    size: int


class _Part(Generic[Value]):
    """A top-level key, validated once for each way the sweep can fill it."""

    def __init__(
        self,
        node: Node,
        path: KeyPath,
        sweep: Sweep,
        check: Callable[[Node, KeyPath], Value | None],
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
        params = {
            name: _parameter(_follow(written, where), choice[name])
            for name, where in filled.uses.items()
        }
        texts = {name: typed(choice[name].plain()) for name in filled.texts}
        return _Checked(filled.node, value, params, texts, filled.size)


def _parameter(read_back: Any, given: Node) -> Any:
    """A model may normalise a value's spelling, but neither expand it nor drop it."""
    word = given.plain()
    if not isinstance(word, str) or references(given):
        return typed(word) if read_back is None and not references(given) else read_back
    match read_back:
        case [str(one)]:
            return one
        case {"type": _}:
            return read_back
        case None | list() | dict():
            return {"true": True, "false": False}.get(fold(word), typed(word))
    return read_back


def _as_written(value: object) -> Any:
    if isinstance(value, Drawn):
        step = {k: v for k, v in _as_written(value.step).items() if k not in ("from", "to")}
        pairs = _as_written(value.pairs)
        if len(lengths := value.pairs.hops or {}) == 1:
            [pairs["hops"]] = lengths
        return step | {"pairs": pairs}
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items()}
    return value.model_dump(mode="json", exclude_unset=True) if isinstance(value, Section) else None


def _follow(data: Any, path: KeyPath) -> Any:
    for part in path:
        if isinstance(data, dict):
            data = {fold(key): value for key, value in data.items()}.get(str(part))
        else:
            data = data[part] if isinstance(data, list) and isinstance(part, int) else None
    return data


def expand(root: Node, sweep: Sweep, checker: Checker, resolver: Resolver) -> list[Point] | None:
    checks = readers(checker)
    given = {key: root.child(key) for key in checks}
    given["protocol"] = given["protocol"] or Node("plain", 1, 1)
    parts = {key: _Part(node, (key,), sweep, checks[key]) for key, node in given.items() if node}
    others = (root.nearest((key,)) for key in root.keys if fold(key) not in ("sweep", "plots"))
    sweep.report_unused({name for node in others for name in sweep.reachable(node)})

    points, size = [], 0
    for choice in sweep.choices():
        valid = {key: checked for key, part in parts.items() if (checked := part.at(choice))}
        size += sum(checked.size for checked in valid.values())
        if size + resolver.added > limits.EXPANDED_VALUES:
            message = f"expands to more than the limit of {limits.EXPANDED_VALUES:,} values."
            checker.report(root.key("sweep") or root, ("sweep",), message)
            return None
        if not {"topology", "measure"} <= valid.keys():
            continue
        values = {key: checked.value for key, checked in valid.items()}
        nodes = {key: checked.node for key, checked in valid.items()}
        if not (resolved := resolver.space(values, nodes)):
            continue
        # Moving nodes may have no route at times, and any of them may be drawn as a pair.
        topology = None if "mobility" in parts else resolved["topology"]
        if not (placed := resolver.measure(values["measure"], topology, nodes["measure"])):
            continue
        if topology:
            check_routes(topology, placed, nodes["measure"], checker)
        if len(valid) == len(parts):
            used = {name: value for c in valid.values() for name, value in c.texts.items()}
            used |= {name: value for c in valid.values() for name, value in c.params.items()}
            params = {name: used.get(name, choice[name].plain()) for name in choice}
            params |= {name: labels[choice[name]] for name, labels in sweep.labels.items()}
            resolved["named"] = list(sweep.labels)
            resolved["measure"] = [step for _, step in placed]
            if backbone := values.get("backbone"):
                resolved["protocol"] = values["protocol"].behind(backbone.gateway)
            point = Point.model_validate(values | resolved | {"params": params})
            check_together(point, [index for index, _ in placed], nodes, checker)
            points.append(point)
    return points if len(points) == sweep.size else None
