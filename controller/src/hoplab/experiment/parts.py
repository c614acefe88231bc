"""How each part of a file that a sweep can change is read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from hoplab.experiment.checker import Checker
from hoplab.experiment.misbehave import Cheats
from hoplab.experiment.pairs import Pairs
from hoplab.experiment.tree import Node
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.kinds.measurements.base import Flow, Measurement
from hoplab.kinds.protocols import PROTOCOLS
from hoplab.kinds.radios.section import Radio
from hoplab.kinds.routing.section import Routing
from hoplab.model import limits
from hoplab.model.backbone import Backbone
from hoplab.model.capture import Capture
from hoplab.model.medium import Medium
from hoplab.model.mobility.section import Mobility
from hoplab.model.problems import KeyPath
from hoplab.model.programs import Service, Setup
from hoplab.model.section import Section, fold
from hoplab.model.topology import Topology

Reader = Callable[[Node, KeyPath], Any]
"""Gives None once it has reported a mistake."""


@dataclass(frozen=True)
class Drawn:
    """A measurement whose roles are still to be drawn."""

    step: Measurement
    pairs: Pairs


def readers(checker: Checker) -> dict[str, Reader]:
    def named(model: type[Section]) -> Reader:
        return lambda node, path: checker.section(model, _with_type(node), path)

    def programs(model: type[Section]) -> Reader:
        each = partial(checker.section, model)
        return partial(_list, checker, each, "[{run: [./start]}]", range(limits.PROGRAMS + 1))

    steps = range(1, limits.MEASUREMENTS + 1)
    return {
        "topology": partial(checker.section, Topology),
        "protocol": lambda node, path: checker.typed(PROTOCOLS, _with_type(node), path),
        "measure": partial(
            _list, checker, partial(_step, checker), "[{type: rtt, from: a, to: b}]", steps
        ),
        "backbone": partial(checker.section, Backbone),
        "mobility": partial(checker.section, Mobility),
        "medium": named(Medium),
        "radio": named(Radio),
        "routing": named(Routing),
        "ip": partial(_ip_version, checker),
        "misbehave": partial(checker.by_role, Cheats),
        "setup": programs(Setup),
        "services": programs(Service),
        "capture": partial(_capture, checker),
    }


def _with_type(node: Node) -> Node:
    """A bare word stands for `{type: word}`."""
    return node.with_entries(type=node) if isinstance(node.value, str) else node


def _list(
    checker: Checker, read: Reader, example: str, lengths: range, node: Node, path: KeyPath
) -> list[Any] | None:
    if not isinstance(node.value, list):
        checker.expect(node, path, f"a list, as in {example}")
        return None
    if len(node.value) not in lengths:
        what = "measurements" if path == ("measure",) else "programs"
        checker.report(node, path, f"give {lengths[0]} to {lengths[-1]} {what}.")
        return None
    items = [read(item, (*path, index)) for index, item in enumerate(node.value)]
    return items if all(items) else None


def _step(checker: Checker, node: Node, path: KeyPath) -> Measurement | Drawn | None:
    kind = (name := node.child("type")) and MEASUREMENTS.get(fold(str(name.plain())))
    if not (kind and issubclass(kind, Flow) and (asked := node.child("pairs"))):
        return checker.typed(MEASUREMENTS, node, path)
    if node.key("from") or node.key("to"):
        checker.report(asked, (*path, "pairs"), "give pairs, or from and to, not both.")
        return None
    first, second, *_ = *(checker.roles or {}).values(), "a", "b"
    stand_in = node.with_entries(pairs=None, **{"from": first, "to": second})
    pairs = checker.section(Pairs, asked, (*path, "pairs"))
    step = checker.typed(MEASUREMENTS, stand_in, path)
    return Drawn(step, pairs) if step and pairs else None


def _ip_version(checker: Checker, node: Node, path: KeyPath) -> int | None:
    if (word := fold(str(node.value)).removeprefix("ip").removeprefix("v")) in ("4", "6"):
        return int(word)
    checker.expect(node, path, "4 or 6")
    return None


def _capture(checker: Checker, node: Node, path: KeyPath) -> Capture | None:
    if (word := fold(str(node.value))) in ("true", "false"):
        return Capture(roles=None if word == "true" else [])
    whole = node if isinstance(node.value, dict) else node.with_entries(roles=node)
    return checker.section(Capture, whole, path)
