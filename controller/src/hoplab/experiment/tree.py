"""YAML as a tree in which every value knows its place and every scalar is still text.

YAML's own typing would turn the roles `no` and `1` into a boolean and a number. Here the field
that a value lands in decides what it is.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from hoplab.model import limits
from hoplab.model.problems import InvalidExperiment, KeyPath, Problem, dotted, quoted

_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "seq", "map")}


@dataclass(eq=False)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int
    column: int
    quoted: bool = False
    keys: "dict[str, Node]" = field(default_factory=dict)
    """For a mapping: where each key is written."""
    size: int = 1
    height: int = 1

    @property
    def is_empty(self) -> bool:
        return not self.quoted and self.value in ("", "~")

    @property
    def is_null(self) -> bool:
        return self.is_empty or (not self.quoted and self.value in ("null", "Null", "NULL"))

    def key(self, name: str) -> "Node | None":
        """Where a mapping has `name`, in any letter case."""
        folded = name.casefold()
        return next((key for text, key in self.keys.items() if text.casefold() == folded), None)

    def child(self, part: str | int) -> "Node | None":
        if isinstance(self.value, list) and isinstance(part, int):
            return self.value[part] if part < len(self.value) else None
        if isinstance(self.value, dict) and (key := self.key(str(part))):
            return self.value[str(key.value)]
        return None

    def nearest(self, path: KeyPath) -> "Node":
        """The node at `path`, or the last one on the way there."""
        child = self.child(path[0]) if path else None
        return child.nearest(path[1:]) if child else self

    def with_entries(self, **entries: "Node | str | None") -> "Node":
        """A mapping with these entries put in, or taken out if they are None."""
        old = self.value if isinstance(self.value, dict) else {}
        values = {key: child for key, child in old.items() if key.casefold() not in entries}
        keys = {key: self.keys[key] for key in values}
        for key, child in entries.items():
            if child is not None:
                keys[key] = self.key(key) or Node(key, self.line, self.column)
                values[key] = (
                    Node(child, self.line, self.column) if isinstance(child, str) else child
                )
        return Node(values, self.line, self.column, keys=keys)

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return None if self.is_empty else self.value

    def problem(self, path: KeyPath, message: str) -> Problem:
        return Problem(self.line, self.column, dotted(path), message)


def parse(text: str) -> tuple[Node, list[Problem]]:
    """Returns the tree and the mistakes that did not prevent reading it."""
    try:
        return _Builder(YAML(typ="safe", pure=True).parse(text)).document()
    except MarkedYAMLError as error:
        raise InvalidExperiment([_syntax_problem(error, text)]) from None
    except ReaderError as error:
        before = text[: error.position].split("\n")
        message = f"the control character {error.character:#04x} cannot be in a YAML file."
        raise InvalidExperiment([Problem(len(before), len(before[-1]) + 1, "", message)]) from None
    # The scanner lets the last three escape on odd escapes and %YAML directives.
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        raise InvalidExperiment([Problem(1, 1, "", f"not YAML: {quoted(error)}.")]) from None


def _syntax_problem(error: MarkedYAMLError, text: str) -> Problem:
    mark = error.problem_mark or error.context_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    message = f"not YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != line:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    if "\t" in "".join(text.split("\n")[line : line + 1]):
        message += ". Use spaces, not tabs"
    return Problem(line + 1, column + 1, "", message + ".")


class _Builder:
    def __init__(self, stream: Iterator[Any]) -> None:
        self._events = stream
        self._anchors: dict[str, Node] = {}
        self._problems: list[Problem] = []
        self._values = 0

    def document(self) -> tuple[Node, list[Problem]]:
        documents = []
        for event in self._events:
            if isinstance(event, events.NodeEvent) and not (node := self._node(event, ())).is_empty:
                documents.append(node)
                if len(documents) > 1:
                    self._refuse(node, (), "a second document. Keep one experiment in a file.")
        if not documents:
            self._refuse(Node("", 1, 1), (), "the file is empty.")
        return documents[0], self._problems

    def _refuse(self, node: Node, path: KeyPath, message: str) -> NoReturn:
        raise InvalidExperiment([*self._problems, node.problem(path, message)])

    def _node(self, event: Any, path: KeyPath) -> Node:
        node = Node("", event.start_mark.line + 1, event.start_mark.column + 1)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                self._refuse(node, path, f"no anchor {quoted(event.anchor)} before this alias.")
            self._count(node, path, self._anchors[event.anchor])
            return self._anchors[event.anchor]

        self._count(node, path, node)
        if event.tag is not None and event.tag not in _STANDARD_TAGS:
            self._problems.append(node.problem(path, f"remove the tag {quoted(event.tag)}."))
        if isinstance(event, events.ScalarEvent):
            node.value, node.quoted = event.value, event.style is not None
            if any(0xD800 <= ord(char) <= 0xDFFF for char in event.value):
                node.value = event.value.encode("utf-16", "surrogatepass").decode(
                    "utf-16", "replace"
                )
        elif isinstance(event, events.SequenceStartEvent):
            node.value = [self._node(item, (*path, i)) for i, item in enumerate(self._until_end())]
            self._measure(node, node.value)
        else:
            node.value = self._entries(node, path)
            self._measure(node, [*node.value.values(), *node.keys.values()])
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _entries(self, mapping: Node, path: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        seen: dict[str, Node] = {}
        merged: list[Node] = []
        for event in self._until_end():
            key = self._node(event, (*path, "?"))
            if not isinstance(key.value, str):
                self._refuse(key, path, "a key must be text, not a list or mapping.")
            value = self._node(next(self._events), (*path, key.value))
            if key.value == "<<" and not key.quoted:
                merged += value.value if isinstance(value.value, list) else [value]
            elif first := seen.get(key.value.casefold()):
                message = f"repeated key; it is first given on line {first.line}. Keep one."
                self._problems.append(key.problem((*path, key.value), message))
            else:
                entries[key.value], mapping.keys[key.value] = value, key
                seen[key.value.casefold()] = key
        for source in merged:
            if not isinstance(source.value, dict):
                self._refuse(source, path, "<< can only merge a mapping.")
            for name, key in source.keys.items():
                if name.casefold() not in seen:
                    entries[name], mapping.keys[name] = source.value[name], key
                    seen[name.casefold()] = key
        return entries

    def _count(self, place: Node, path: KeyPath, content: Node) -> None:
        self._values += content.size
        if self._values > limits.VALUES:
            message = f"more than the limit of {limits.VALUES:,} values, counting aliases in full."
            self._refuse(place, path[:1], message)
        if len(path) + content.height > limits.NESTING:
            self._refuse(place, path[:1], f"nested deeper than the limit of {limits.NESTING}.")

    @staticmethod
    def _measure(node: Node, children: list[Node]) -> None:
        node.size = 1 + sum(child.size for child in children)
        node.height = 1 + max((child.height for child in children), default=0)


def typed(value: Any) -> Any:
    """Plain data, with numbers for the texts that are written as Python writes those numbers."""
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,15})?", value):
        number = float(value) if "." in value else int(value)
        return number if str(number) == value else value
    return value
