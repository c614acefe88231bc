"""A replay with `--set`: another experiment than the original, which its name must say."""

import errno
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from hoplab.engine.analysis.circumstances import as_it_ran
from hoplab.engine.schedule.matching import reassign
from hoplab.errors import printable
from hoplab.experiment import tree
from hoplab.experiment.experiment import Experiment, Point
from hoplab.experiment.file import texts_of
from hoplab.experiment.graphs import SURVEY
from hoplab.experiment.load import load
from hoplab.experiment.overrides import overridden
from hoplab.experiment.profiles import ReadFile
from hoplab.experiment.write import as_yaml
from hoplab.model.mobility.traces import write_trace
from hoplab.model.results.run import NodeSnapshot, RunResult

MARK = " (changed)"
"""Ends the name, so that every list, report and bundle shows it."""
_LONGEST_NAME, _LONGEST_DESCRIPTION = 100, 4000


@dataclass(frozen=True)
class Changed:
    source: str
    files: dict[str, str]
    """The profiles and graphs that it names."""
    experiment: Experiment
    notice: str


def of_study(name: str, source: str, settings: Sequence[str], read_file: ReadFile) -> Changed:
    return _change(f"the study {name}", source, settings, {}, read_file)


def of_run(
    original: RunResult,
    source: str,
    settings: Sequence[str],
    read_file: ReadFile,
    online: Sequence[NodeSnapshot] | None,
) -> Changed:
    """With the original's seed and files. Given the nodes that are `online`, also its nodes."""
    stored = Experiment.stored(original.experiment, to_run=True)
    source = _with(source, list(_left_open(stored, original)))
    origin, files = f"run {original.id}", _files_of(stored)
    changed = _change(origin, source, settings, files, read_file)
    if online is None:
        return changed
    asked = changed.experiment.nodes
    # A role that the settings send elsewhere does not keep its node.
    kept = {
        role: node
        for role, node in original.nodes.items()
        if role in asked and asked[role] == stored.nodes.get(role)
    }
    named = {choice.name for role, choice in asked.items() if role not in kept}
    free = [node for node in online if node.name not in named]
    chosen = reassign({role: asked[role] for role in kept}, kept, free)
    nodes = {role: each.model_dump(mode="json", exclude_none=True) for role, each in asked.items()}
    for role, choice in chosen.items():
        nodes[role] |= {"name": choice.name, "labels": choice.labels}
    return _change(origin, source, settings, files, read_file, [_setting("nodes", nodes)])


def _change(
    origin: str,
    source: str,
    settings: Sequence[str],
    stored_files: Mapping[str, bytes],
    read_file: ReadFile,
    afterwards: Sequence[str] = (),
) -> Changed:
    named: dict[str, bytes] = {}

    def read(path: str) -> bytes:
        # A bundle's author must not choose which of the user's files are read.
        is_asked_for = re.compile(rf"""[=\s,\[{{'"]{re.escape(path)}($|[\s,\]}}'"])""").search
        try:
            if not any(map(is_asked_for, settings)):
                raise FileNotFoundError(errno.ENOENT, "the run does not hold it")
            named[path] = read_file(path)
        except FileNotFoundError:
            if path not in stored_files:
                raise
            named[path] = stored_files[path]
        return named[path]

    asked = load(source, origin, read, settings)
    changes = printable(" ".join(f"--set {each}" for each in settings))
    notice = f"This is not the experiment of {origin}. It was changed with {changes}"
    name = asked.name.removesuffix(MARK)[: _LONGEST_NAME - len(MARK)] + MARK
    description = f"{notice}\n{asked.description}".strip()[:_LONGEST_DESCRIPTION]
    marks = [_setting("name", name), _setting("description", description)]
    source = _with(source, [*settings, *afterwards, *marks])
    experiment = load(source, origin, read)
    return Changed(source, texts_of(named, experiment), experiment, notice)


def _setting(key: str, value: object) -> str:
    return f"{key}={json.dumps(value, ensure_ascii=False)}"


def _with(source: str, settings: Sequence[str]) -> str:
    return as_yaml(tree.typed(overridden(tree.parse(source)[0], settings).plain()))


def _left_open(stored: Experiment, original: RunResult) -> Iterator[str]:
    """What the run's text does not say: a drawn seed, an extension, and the host's choices."""
    yield _setting("seed", original.seed)
    yield _setting("repeat", stored.repeat)
    ran = as_it_ran(stored, original, ()).points[0].measure
    for place, (written, step) in enumerate(zip(stored.points[0].measure, ran, strict=True)):
        before = written.model_dump(mode="json")
        for key, value in step.model_dump(mode="json").items():
            if value != before.get(key):
                yield _setting(f"measure.{place}.{key}", value)


def _survey_of(point: Point, stored: Experiment) -> dict[str, bytes]:
    """As far as the run knows it: by its medium's losses, or else by who hears whom."""
    medium, topology = point.medium, point.topology
    if medium and medium.file:
        path, ways = medium.file, dict.fromkeys(permutations(stored.nodes, 2), 0.0)
        ways |= {link.directions[0]: link.loss or 0 for link in medium.surveyed}
    elif topology.file and topology.one_way:
        path = topology.file
        ways = {(sender, role): 0 for role in stored.nodes for sender in topology.heard_by(role)}
    else:
        return {}
    names = {role: choice.name or role for role, choice in stored.nodes.items()}
    links = [
        {"source": names[a], "target": names[b], "properties": {"loss": loss}}
        for (a, b), loss in ways.items()
    ]
    nodes = [{"id": name} for name in names.values()]
    graph = {"type": "NetworkGraph", "protocol": SURVEY, "nodes": nodes, "links": links}
    return {path: json.dumps(graph).encode()}


def _map_of(point: Point, stored: Experiment) -> bytes:
    topology, surveyed = point.topology, point.medium.surveyed if point.medium else []
    places, losses = topology.places or {}, {way.directions[0]: way.loss or 0 for way in surveyed}
    nodes = [
        {"id": role, "properties": {"position": places[role]} if role in places else {}}
        for role in stored.nodes
        if role in topology.roles
    ]

    def link(one: str, other: str) -> dict[str, object]:
        there, back = (1 - losses.get(way, 0) for way in ((one, other), (other, one)))
        properties = {"neighbor_link_quality": there, "link_quality": back}
        return {"source": one, "target": other, "properties": properties}

    links = [link(*ends) for ends in topology.links or []]
    return json.dumps({"type": "NetworkGraph", "nodes": nodes, "links": links}).encode()


def _files_of(stored: Experiment) -> dict[str, bytes]:
    """A run keeps what its profiles and graphs said, and not their text."""
    files: dict[str, bytes] = {}
    profiles = [
        (choice.emulate.device, stored.devices[role])
        for role, choice in stored.nodes.items()
        if choice.emulate and role in stored.devices
    ]
    if stored.energy and stored.energy.model and stored.energy_profile:
        profiles.append((stored.energy.model, stored.energy_profile))
    # A role's copy may keep only one transmit power, so the fullest comes last.
    profiles.sort(key=lambda each: len(each[1].power.sending) if each[1].power else 0)
    for path, device in profiles:
        files[path] = device.model_dump_json(exclude_none=True).encode()
    # Points may share a file and use different things of it, so the fullest comes last.
    for point in sorted(stored.points, key=lambda point: len(point.topology.use)):
        if point.topology.file:
            files[point.topology.file] = _map_of(point, stored)
    for point in stored.points:
        files |= _survey_of(point, stored)
    for mobility in (point.mobility for point in stored.points):
        if mobility and mobility.file and (tracks := mobility.waypoints):
            in_order = [tracks[role] for role in stored.nodes if role in tracks]
            files[mobility.file] = write_trace(in_order).encode()
    return files | stored.files
