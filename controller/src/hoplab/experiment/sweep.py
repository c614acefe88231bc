"""The sweep: its variables, their combinations, and putting values in place of `$name`."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

from hoplab.experiment.checker import Checker
from hoplab.experiment.tree import Node
from hoplab.model import limits
from hoplab.model.problems import KeyPath, quoted, suggest
from hoplab.model.programs import ADDRESS_PREFIX
from hoplab.model.section import check_name, fold

Choice = dict[str, Node]
"""One value for each variable."""
_WITHIN_TEXT = re.compile(r"\$\{([^{}]*)\}")
_PASSED_ON = {"run", "env"}
_NO_LABELS = {"type", "from", "to", "step", "start", "stop", "min", "max"}
"""With one of these keys, a mapping was meant as a single value or as a range."""
_LONGEST_LABEL = 60


@dataclass
class Filled:
    """A part of the file with a choice's values in place."""

    node: Node | None = None
    """None if a variable in it could not be replaced."""
    uses: dict[str, KeyPath] = field(default_factory=dict)
    """Where in the part each variable first went."""
    texts: set[str] = field(default_factory=set)
    """Variables that went to a program, or into a text. No model says what they are."""
    size: int = 0


def _reference(node: Node) -> str | None:
    is_variable = isinstance(node.value, str) and node.value[:1] == "$" and node.value[1:2] != "{"
    return str(node.value)[1:] if is_variable else None


def references(node: Node) -> set[str]:
    if isinstance(node.value, str):
        whole = [name] if (name := _reference(node)) else []
        return set(map(fold, whole or _WITHIN_TEXT.findall(node.value)))
    children = node.value.values() if isinstance(node.value, dict) else node.value
    return set().union(*map(references, children))


class Sweep:
    def __init__(self, node: Node | None, checker: Checker) -> None:
        self._checker = checker
        self.values: dict[str, list[Node]] = {}
        self.labels: dict[str, dict[Node, str]] = {}
        """Of the variables whose values have names."""
        self._names: dict[str, str] = {}
        self._node = node
        if node is None or node.is_null:
            return
        if not isinstance(node.value, dict):
            checker.expect(node, ("sweep",), "a mapping of lists, as in {size: [64, 1024]}")
            return
        for name, values in node.value.items():
            self._names[fold(name)] = name
            try:
                check_name(name)
            except ValueError as error:
                checker.report(node.keys[name], ("sweep",), str(error))
            if isinstance(values.value, list) and values.value:
                self.values[name] = values.value
                self._check_distinct(name, values.value)
            elif values.keys and _NO_LABELS.isdisjoint(map(fold, values.keys)):
                self._take_named(name, values)
            else:
                forms = "give a list of values, as in [64, 1024], or name them: {small: 64}."
                checker.report(values, ("sweep", name), forms)

    def _take_named(self, name: str, values: Node) -> None:
        assert isinstance(values.value, dict)
        # Copies, since an alias may put one value under two names.
        labels = {replace(value): label.strip() for label, value in values.value.items()}
        self.values[name], self.labels[name] = list(labels), labels
        self._check_distinct(name, self.values[name])
        for label, key in values.keys.items():
            if not (0 < len(label.strip()) <= _LONGEST_LABEL and label.isprintable()):
                message = f"a value's name has 1 to {_LONGEST_LABEL} characters, on one line."
                self._checker.report(key, ("sweep", name), message)

    def _check_distinct(self, name: str, values: list[Node]) -> None:
        seen = set()
        for index, value in enumerate(values):
            if (text := json.dumps(value.plain(), sort_keys=True)) in seen:
                message = "this value is listed twice. Use `repeat` to run a point again."
                self._checker.report(value, ("sweep", name, index), message)
            seen.add(text)

    @property
    def size(self) -> int:
        return math.prod(len(values) for values in self.values.values())

    def choices(self) -> Iterator[Choice]:
        """Every combination, with the first variable changing slowest."""
        for values in product(*self.values.values()):
            yield dict(zip(self.values, values, strict=True))

    def reachable(self, node: Node) -> list[str]:
        """The variables on which `node` may depend, also through other variables' values."""
        found: set[str] = set()
        pending = references(node)
        while pending:
            name = self._names.get(pending.pop())
            if name in self.values and name not in found:
                found.add(name)
                pending.update(*map(references, self.values[name]))
        return [name for name in self.values if name in found]

    def report_unused(self, used: set[str]) -> None:
        for name in self.values:
            if self._node and name not in used:
                message = f"never used, so every value would give the same trial. Write ${name}"
                message += " where its values belong, or remove it."
                self._checker.report(self._node.keys[name], ("sweep", name), message)

    def fill(self, node: Node, path: KeyPath, choice: Choice) -> Filled:
        filled = Filled()

        def visit(node: Node, where: KeyPath, within: tuple[str, ...]) -> Node | None:
            filled.size += 1
            if filled.size > limits.VALUES or len(where) + len(within) > limits.NESTING:
                return None
            if (reference := _reference(node)) is not None and not self._is_address(reference):
                if not (name := self._resolve(reference, node, (*path, *where), within)):
                    return None
                if _PASSED_ON.isdisjoint(where):
                    filled.uses.setdefault(name, where)
                else:
                    filled.texts.add(name)
                return visit(choice[name], where, (*within, name))
            if isinstance(node.value, list):
                items = [visit(item, (*where, i), within) for i, item in enumerate(node.value)]
                return replace(node, value=[i for i in items if i]) if all(items) else None
            if isinstance(node.value, dict):
                entries = {k: visit(v, (*where, fold(k)), within) for k, v in node.value.items()}
                whole = {key: value for key, value in entries.items() if value}
                return replace(node, value=whole) if len(whole) == len(entries) else None
            return replace(node, value=_WITHIN_TEXT.sub(partial(spell, node, where), node.value))

        def spell(node: Node, where: KeyPath, found: re.Match[str]) -> str:
            """Other names are left for a shell that the user may start."""
            if (name := self._names.get(fold(found[1]))) not in self.values or not name:
                return found[0]
            filled.texts.add(name)
            if not isinstance(text := choice[name].value, str) or references(choice[name]):
                message = f"{found[0]} is within a text, so its values must be single words."
                self._checker.report(node, (*path, *where), message)
                return ""
            filled.size += len(text) // 16
            return text if filled.size <= limits.VALUES else ""

        filled.node = visit(node, (), ())
        if filled.size > limits.VALUES:
            filled.node = None
        if not filled.node and not self._checker.problems:
            message = "with the sweep's values in place, this is too large or nested too deep."
            self._checker.report(node, path, message)
        return filled

    def _is_address(self, reference: str) -> bool:
        folded = fold(reference)
        return f"${folded}".startswith(ADDRESS_PREFIX) and folded not in self._names

    def _resolve(self, text: str, node: Node, path: KeyPath, within: tuple[str, ...]) -> str | None:
        name = self._names.get(fold(text))
        if name is None:
            hint = suggest(text, (quoted(n)[1:-1] for n in self._names.values()), "The sweep has")
            message = f"no sweep variable {quoted(text)}; $name stands for a whole value. {hint}"
            self._checker.report(node, path, message)
        elif name in within:
            self._checker.report(node, path, f"${name} is used in its own value.")
        elif name in self.values:
            return name
        return None
