"""Reads a trace, and checks that positions, range and movement fit the rest of the file."""

import gzip
import io
import zlib
from collections.abc import Iterator, Sequence

from hoplab.experiment.decode import decode
from hoplab.experiment.experiment import Point
from hoplab.experiment.profiles import ReadFile
from hoplab.kinds.measurements.base import Overlapping
from hoplab.kinds.measurements.interfaces import ChangesTopology
from hoplab.model import limits
from hoplab.model.mobility.section import Track
from hoplab.model.mobility.traces import read_trace
from hoplab.model.problems import InvalidExperiment, KeyPath, quoted
from hoplab.model.schedule import TICK_MS


def trace_text(path: str, data: bytes) -> str:
    """BonnMotion packs its traces with gzip. A controller is sent the text under the same name."""
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.TRACE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{quoted(path)} cannot be unpacked: {error}.") from None
    try:
        return decode(data, limits.TRACE_BYTES)
    except InvalidExperiment as invalid:
        raise ValueError(f"{quoted(path)}: {invalid.problems[0].message}") from None


def read_tracks(path: str, read_file: ReadFile, roles: Sequence[str]) -> dict[str, Track]:
    """`roles` are those that move."""
    try:
        text = trace_text(path, read_file(path))
    except OSError as error:
        raise ValueError(f"cannot read {quoted(path)}: {error.strerror}.") from None
    try:
        tracks = read_trace(text)
    except ValueError as error:
        raise ValueError(f"{quoted(path)}: {error}.") from None
    if len(tracks) != len(roles):
        counts = f"has {len(tracks)} nodes, and {len(roles)} roles move"
        raise ValueError(f"{quoted(path)} {counts}. Give as many, as in nodes: {len(tracks)}.")
    return dict(zip(roles, tracks, strict=True))


def mistakes(point: Point, roles: Sequence[str]) -> Iterator[tuple[KeyPath, str]]:
    topology, medium = point.topology, point.medium
    for index, (sender, listener) in enumerate(topology.one_way):
        if listener in topology.neighbours(sender) or [listener, sender] in topology.one_way:
            yield ("topology", "one_way", index), f"{sender} and {listener} hear each other."
    if topology.one_way and point.has_many_changes:
        fix = "Use a loss of 100% from one role to the other"
        yield ("topology", "one_way"), f"links that change often work both ways. {fix}."
    if (topology.one_way or point.mobility) and not point.is_all_wifi:
        yield ("radio",), "Bluetooth links can neither move nor work one way. Use Wi-Fi."
    for key in ("sensing_range", "path_loss"):
        if not getattr(medium, key, None) or topology.range:
            continue
        if topology.places:
            unplaced = (
                role for role in topology.roles if point.member_for(role) not in topology.places
            )
            if role := next(unplaced, None):
                yield ("medium", key), f"it needs distances, and the map does not place {role}."
        else:
            yield (
                ("medium", key),
                "it needs distances. Give the topology positions, or add mobility.",
            )
    sensing = medium.sensing_range if medium else None
    if sensing and isinstance(topology.range, float) and sensing < topology.range:
        yield ("medium", "sensing_range"), f"it is less than the range of {topology.range:g} m."
    if point.mobility:
        yield from _of_movement(point, roles)
    elif topology.range and not topology.positions:
        yield ("topology",), "a range needs positions, or mobility. Add one."


def _of_movement(point: Point, roles: Sequence[str]) -> Iterator[tuple[KeyPath, str]]:
    assert point.mobility
    fixed, waypoints = point.topology.positions or {}, point.mobility.waypoints
    if not point.topology.range:
        yield ("topology",), "with mobility, the topology needs only a range, as in {range: 100}."
    for role in roles if waypoints else []:
        if (role in fixed) == (role in (waypoints or {})):
            yield ("mobility", "waypoints"), f"give {role} either waypoints or a position."
    if (point.mobility.groups or 0) > len(roles) - len(fixed):
        yield ("mobility", "groups"), "there are more groups than roles that move."
    for step in point.measure:
        if isinstance(step, ChangesTopology):
            yield (
                ("mobility",),
                f"a {step.type} sets the links too. Measure with rtt, or remove one.",
            )
        elif step.paths and not isinstance(step, Overlapping):
            yield ("mobility",), f"{step.type} needs routes that stay, so its nodes cannot move."
    seconds = point.moving_seconds
    drawn = len(roles) * seconds if point.mobility.model else 0
    distances = len(roles) ** 2 / 2 * seconds * 1000 / TICK_MS
    if distances > limits.DISTANCES or drawn > limits.DRAWN_SECONDS:
        yield (
            ("mobility",),
            f"{len(roles)} nodes cannot be followed for {seconds:.0f} s. Lower one.",
        )
