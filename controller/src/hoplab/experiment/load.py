"""From the bytes of a file to an experiment, or to a list of all its mistakes."""

import errno
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from hoplab.experiment import tree
from hoplab.experiment.attachments import shipped_files
from hoplab.experiment.checker import Checker
from hoplab.experiment.decode import decode, normalise
from hoplab.experiment.experiment import Experiment, Header, NodeChoice, Point
from hoplab.experiment.graphs import Graph, read_graph
from hoplab.experiment.overrides import overridden
from hoplab.experiment.plots import PlotSpec
from hoplab.experiment.points import expand
from hoplab.experiment.profiles import ReadFile, devices_of, energy_profile_of
from hoplab.experiment.resolve import Resolver
from hoplab.experiment.statements import check_statements
from hoplab.experiment.sweep import Sweep
from hoplab.experiment.tree import Node
from hoplab.model import limits
from hoplab.model.problems import InvalidExperiment, KeyPath, quoted
from hoplab.model.section import Section, check_name, fold

KEYS = [
    "name",
    "description",
    "nodes",
    "topology",
    "backbone",
    "mobility",
    "medium",
    "radio",
    "routing",
    "ip",
    "protocol",
    "files",
    "setup",
    "services",
    "measure",
    "misbehave",
    "capture",
    "sweep",
    "repeat",
    "seed",
    "until",
    "baseline",
    "expect",
    "plots",
    "energy",
    "recovery",
]
REQUIRED = ["name", "nodes", "topology", "measure"]
_ROLE_KEYS = ("from", "to", "on", "between", "cut", "stop", "misbehave", "gateway")


class _Plots(Section):
    plots: Annotated[list[PlotSpec], Field(min_length=1, max_length=limits.PLOTS)]


def no_files(_: str) -> bytes:
    raise OSError(errno.ENOENT, "it was not sent with the experiment")


def load(
    source: bytes | str,
    filename: str = "experiment",
    read_file: ReadFile = no_files,
    settings: Sequence[str] = (),
) -> Experiment:
    try:
        text = decode(source) if isinstance(source, bytes) else normalise(source)
        root, problems = tree.parse(text)
        checker = Checker(problems)
        experiment = _experiment(overridden(root, settings), checker, read_file)
        if checker.problems or experiment is None:
            raise InvalidExperiment(checker.problems)
    except InvalidExperiment as invalid:
        raise InvalidExperiment(invalid.problems, filename) from None
    return experiment


def load_plots(source: bytes, filename: str) -> list[PlotSpec]:
    """The section `plots` of a file. Its other keys are not read."""
    try:
        root, problems = tree.parse(decode(source))
        checker = Checker(problems)
        if not (found := checker.values(_Plots, root, ())) and not checker.problems:
            checker.report(root, (), 'the key "plots" is missing. Add it.')
        if checker.problems or not found:
            raise InvalidExperiment(checker.problems)
    except InvalidExperiment as invalid:
        raise InvalidExperiment(invalid.problems, filename) from None
    return found.plots


def _experiment(root: Node, checker: Checker, read_file: ReadFile) -> Experiment | None:
    if not isinstance(root.value, dict):
        checker.expect(root, (), f"a mapping with the keys {', '.join(REQUIRED)}")
        return None
    checker.keys(root, (), KEYS, [k for k in REQUIRED if k != "nodes" or not _graph_file(root)])
    kept = {k: v for k, v in root.value.items() if fold(k) in REQUIRED or not v.is_null}
    root = replace(root, value=kept, keys={key: root.keys[key] for key in kept})
    if not root.key("nodes") and (graph := _graph_file(root)):
        try:
            roles = _roles_of(read_graph(str(graph.value).strip(), read_file), root)
        except ValueError as error:
            checker.report(graph, ("topology", "file"), str(error))
            return None
        if host := (backbone := root.child("backbone")) and backbone.child("host"):
            roles += [host.value] if isinstance(host.value, str) and host.value not in roles else []
        root = root.with_entries(nodes=_as_list(roles, graph))

    header = checker.values(Header, root, ())
    nodes = _nodes(root.child("nodes"), checker)
    sweep = Sweep(root.child("sweep"), checker)
    if (trials := sweep.size * (header.most_repeats if header else 1)) > limits.TRIALS:
        key = "sweep" if sweep.size > 1 else "repeat"
        count = f"{trials:,}" if trials < 10**12 else "over a trillion"
        message = f"{count} trials; the limit is {limits.TRIALS:,}. Split the experiment."
        checker.report(root.key(key) or root, (key,), message)
        return None
    resolver = Resolver(checker, read_file, {r: c.name or r for r, c in (nodes or {}).items()})
    points = expand(root, sweep, checker, resolver)
    if nodes and resolver.has_survey:
        # What a survey says holds for the nodes that it was taken on.
        nodes = {r: c.model_copy(update={"name": c.name or r}) for r, c in nodes.items()}
    files = shipped_files(root.child("files"), read_file, checker)
    devices = devices_of(root.nearest(("nodes",)), nodes or {}, points or [], read_file, checker)
    profile = energy_profile_of(root, header.energy if header else None, read_file, checker)
    if not header or not nodes or not points:
        return None
    _check_all_roles_linked(root, points, checker)
    experiment = Experiment(
        **dict(header),
        nodes=nodes,
        points=points,
        devices=devices,
        energy_profile=profile,
        files=files,
    )
    check_statements(root, experiment, checker)
    return experiment


def _graph_file(root: Node) -> Node | None:
    """Unless the sweep chooses it."""
    file = (topology := root.child("topology")) and topology.child("file")
    return file if file and not str(file.value).startswith("$") else None


def _roles_of(graph: Graph, root: Node) -> list[str]:
    """Those of its largest part, and of each other part of which the experiment names a role."""
    if graph.losses:
        return graph.roles
    keep = root.nearest(("topology", "keep")).value
    named, (largest, *others) = set(_words_in(root)), graph.parts()
    keeps_all = isinstance(keep, str) and fold(keep) == "all"
    wanted = (part for part in others if keeps_all or not named.isdisjoint(map(fold, part)))
    return graph.kept({*largest, *(role for part in wanted for role in part)}).roles


def _words_in(node: Node, names_roles: bool = False) -> Iterator[str]:
    """A number is taken for a role only where roles are expected."""
    if isinstance(node.value, dict):
        for key, child in node.value.items():
            yield from [fold(key)] * names_roles
            if fold(key) not in ("name", "description", "plots"):
                yield from _words_in(child, fold(key) in _ROLE_KEYS)
    elif isinstance(node.value, list):
        for child in node.value:
            yield from _words_in(child, names_roles)
    elif names_roles or not node.value.isdigit():
        yield fold(node.value)


def _as_list(roles: Sequence[str], place: Node) -> Node:
    return replace(place, value=[replace(place, value=role) for role in roles])


def _nodes(node: Node | None, checker: Checker) -> dict[str, NodeChoice] | None:
    if node is None:
        return None
    if isinstance(node.value, str) and re.fullmatch("[0-9]{1,4}", node.value):
        node = _as_list([f"n{number + 1}" for number in range(int(node.value))], node)
    if isinstance(node.value, str):
        checker.expect(node, ("nodes",), "a list of roles, as in [a, b, c], or their number")
        return None
    if not 1 <= len(node.value) <= limits.ROLES:
        checker.report(node, ("nodes",), f"give 1 to {limits.ROLES:,} roles.")
        return None

    names = list(node.keys.values()) if isinstance(node.value, dict) else node.value
    roles: dict[str, str] = {}
    nodes: dict[str, NodeChoice] = {}
    for index, name in enumerate(names):
        path: KeyPath = ("nodes", str(name.value) if node.keys else index)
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


def _check_all_roles_linked(root: Node, points: list[Point], checker: Checker) -> None:
    if any(point.mobility for point in points):
        return
    topologies = {id(point.topology): point.topology for point in points}.values()
    linked = {role for topology in topologies for role in topology.roles}
    for role in (checker.roles or {}).values():
        if role not in linked:
            message = f"role {quoted(role)} has no link. Add it here, or remove it from nodes."
            checker.report(root.nearest(("topology",)), ("topology",), message)
