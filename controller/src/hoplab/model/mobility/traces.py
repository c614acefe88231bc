"""Movement as ns-2's setdest and BonnMotion write it. A mistake raises ValueError."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from hoplab.model import limits
from hoplab.model.mobility.section import Track
from hoplab.model.problems import quoted
from hoplab.model.units import FARTHEST

_NODE = r"\$node_?\s*\(\s*([0-9]{1,9})\s*\)"
_AT = re.compile(r'\$ns_?\s+at\s+(\S+)\s+"([^"]*)"\s*;?', re.IGNORECASE)
_SET = re.compile(rf"{_NODE}\s+set\s+([XYZ])_\s+([^\s;]+)\s*;?", re.IGNORECASE)
_SETDEST = re.compile(rf"{_NODE}\s+setdest\s+(\S+)\s+(\S+)\s+([^\s;]+)\s*;?", re.IGNORECASE)
# setdest also writes each pair's hop count, for ns-2's omniscient router.
_GOD = re.compile(r"(\$|set\s+)god_", re.IGNORECASE)


def read_trace(text: str) -> list[Track]:
    """In the order of the nodes' numbers."""
    lines = [(n, line.partition("#")[0].strip()) for n, line in enumerate(text.split("\n"), 1)]
    if not (lines := [(number, line) for number, line in lines if line]):
        raise ValueError("it has no nodes")
    if lines[0][1][0] in "0123456789.+-":
        width = 4 if text.lstrip().upper().startswith("#3D") else 3
        tracks = [_bonnmotion(number, line, width) for number, line in lines]
    else:
        tracks = _ns2(lines)
    if sum(map(len, tracks)) > limits.WAYPOINTS:
        raise ValueError(f"it has over {limits.WAYPOINTS:,} waypoints, the limit")
    return tracks


def write_trace(tracks: list[Track]) -> str:
    """As BonnMotion would."""
    return "".join(
        " ".join(repr(value) for step in track for value in step) + "\n" for track in tracks
    )


def _number(word: str, line: int, least: float = -FARTHEST) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not least <= value <= FARTHEST:
        kind = "a number" if least else "a number of 0 or more"
        raise ValueError(f"line {line}: expected {kind}, not {quoted(word)}")
    return value


def _bonnmotion(line: int, text: str, width: int) -> Track:
    """A height, if there is one, is left out."""
    words = text.split()
    if len(words) % width:
        each = "a time, x and y" if width == 3 else "a time, x, y and z"
        raise ValueError(
            f"line {line}: expected {each} for each waypoint, not {len(words)} numbers"
        )
    track: Track = []
    for place in range(0, len(words), width):
        time, x, y = words[place : place + 3]
        track.append([_number(time, line, 0), _number(x, line), _number(y, line)])
        if place and track[-1][0] < track[-2][0]:
            raise ValueError(f"line {line}: the time {time} comes after a later one")
    return track


def _ns2(lines: list[tuple[int, str]]) -> list[Track]:
    starts: dict[int, dict[str, float]] = defaultdict(dict)
    orders: dict[int, list[tuple[float, str, list[float]]]] = defaultdict(list)
    for line, text in lines:
        timed = _AT.fullmatch(text)
        command = timed[2].strip().replace("\\$", "$") if timed else text
        if _GOD.match(command):
            continue
        time = _number(timed[1], line, 0) if timed else 0
        if found := _SET.fullmatch(command):
            node, axis, value = int(found[1]), found[2].upper(), _number(found[3], line)
            if time:
                orders[node].append((time, axis, [value]))
            else:
                starts[node][axis] = value
        elif found := _SETDEST.fullmatch(command):
            goal = [_number(found[2], line), _number(found[3], line), _number(found[4], line, 0)]
            orders[int(found[1])].append((time, "setdest", goal))
        else:
            raise ValueError(f"line {line} is neither of ns-2 nor of BonnMotion: {quoted(text)}")
    return list(_tracks(starts, orders))


def _tracks(
    starts: dict[int, dict[str, float]], orders: dict[int, list[tuple[float, str, list[float]]]]
) -> Iterator[Track]:
    for node in sorted(starts.keys() | orders.keys()):
        if not {"X", "Y"} <= starts[node].keys():
            raise ValueError(f"node {node} has no place to start. Set its X_ and Y_")
        track = [[0, starts[node]["X"], starts[node]["Y"]]]
        for time, what, values in sorted(orders[node], key=lambda order: order[0]):
            if what == "Z":
                continue
            _, x, y = _stop(track, time)
            if what != "setdest":
                track.append([time, *((values[0], y) if what == "X" else (x, values[0]))])
            elif values[2] and (length := math.dist((x, y), values[:2])):
                seconds = length / values[2]
                # A crawl would end later than any number here may be.
                share = min(1, (FARTHEST - time) / seconds) if seconds else 1
                there = x + share * (values[0] - x), y + share * (values[1] - y)
                track.append([min(time + seconds, FARTHEST), *there])
        yield track


def _stop(track: Track, time: float) -> list[float]:
    """A new order ends the trip under way. Gives the waypoint where it does."""
    if track[-1][0] > time:
        (since, x, y), (until, to_x, to_y) = track[-2], track.pop()
        share = (time - since) / (until - since)
        track.append([time, x + share * (to_x - x), y + share * (to_y - y)])
    elif track[-1][0] < time:
        track.append([time, *track[-1][1:]])
    return track[-1]
