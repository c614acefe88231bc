"""`--set KEY=VALUE`: a value in place of the file's."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hoplab.errors import BadInput
from hoplab.experiment import tree
from hoplab.experiment.tree import Node
from hoplab.model.problems import OF_THE_COMMAND, InvalidExperiment, quoted


def _unplaced(node: Node) -> Node:
    value = node.value
    if isinstance(value, list):
        value = [_unplaced(item) for item in value]
    elif isinstance(value, dict):
        value = {key: _unplaced(item) for key, item in value.items()}
    keys = {name: _unplaced(key) for name, key in node.keys.items()}
    return replace(node, value=value, keys=keys, line=OF_THE_COMMAND)


def _value(text: str) -> Node | None:
    try:
        node, problems = tree.parse(text) if text.strip() else (None, [])
    except InvalidExperiment as invalid:
        problems = invalid.problems
    if problems:
        raise ValueError(problems[0].message)
    return node and _unplaced(node)


def _put(node: Node | None, path: Sequence[str], value: Node | None) -> Node | None:
    """A copy, since an alias may share the node."""
    if not path:
        return value
    node, key = node or Node({}, OF_THE_COMMAND, 1), path[0]
    if isinstance(node.value, list):
        if not re.fullmatch("[0-9]{1,6}", key) or (index := int(key)) > len(node.value):
            raise ValueError(f"{quoted(key)} is no place in a list of {len(node.value)}.")
        item = _put(node.child(index), path[1:], value)
        return replace(
            node, value=[*node.value[:index], *filter(None, [item]), *node.value[index + 1 :]]
        )
    if isinstance(node.value, str) and node.value.startswith("$"):
        raise ValueError(f"the sweep fills this with {node.value}. Set that variable.")
    if isinstance(node.value, str) and not node.is_null:
        node = node.with_entries(type=node)
    if value is None and not node.key(key):
        raise ValueError(f"there is no key {quoted(key)} to remove.")
    old = node.value if isinstance(node.value, dict) else {}
    place = node.key(key) or Node(key, OF_THE_COMMAND, 1)
    entries = old | {str(place.value): _put(node.child(key), path[1:], value)}
    kept = {name: child for name, child in entries.items() if child}
    return replace(node, value=kept, keys={name: node.keys.get(name, place) for name in kept})


def overridden(root: Node, settings: Sequence[str]) -> Node:
    for setting in settings:
        key, has_value, text = setting.partition("=")
        path = re.findall(r"[^.\[\]\s]+", key)
        try:
            if not (has_value and 0 < len(path) <= 8):
                raise ValueError("write KEY=VALUE, as in repeat=3 or measure.0.count=10.")
            value, sweep = _value(text), root.child("sweep")
            if sweep and sweep.key(path[0]) and len(path) == 1:
                path.insert(0, "sweep")
            if value and path[0].casefold() == "sweep" and len(path) == 2:
                value = (
                    value
                    if isinstance(value.value, list)
                    else replace(value, value=[value], keys={})
                )
            root = _put(root, path, value) or root
        except ValueError as error:
            raise BadInput(f"--set {quoted(setting)}: {error}") from None
    return root
