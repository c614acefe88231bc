"""What a measurement's figures can be plotted against."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hoplab.experiment.experiment import Point
from hoplab.kinds.measurements.base import Between
from hoplab.model.section import fold

OF_ANY_PLOT = ("measurement", "run")


def hops_of(point: Point, index: int) -> int | None:
    """Of its last path, which for Kerberos is that to the authority."""
    paths = (step := point.measure[index]).paths
    has_one_way = isinstance(step, Between) or len(paths) == 1
    route = point.topology.route(*paths[-1]) if has_one_way else None
    return len(route) - 1 if route else None


def speed_of(point: Point) -> float | None:
    """If all nodes move at one."""
    speeds = set((point.mobility and point.mobility.speed) or [])
    return speeds.pop() if len(speeds) == 1 else None


def variables_of(point: Point, index: int | None) -> dict[str, Any]:
    """By folded name. Without `index`, they are for a figure of the whole trial."""
    own = {} if index is None else point.measure[index].model_dump(mode="json")
    own |= {"hops": hops_of(point, index or 0), "speed": speed_of(point)}
    own |= {fold(name): value for name, value in point.params.items()}
    return {name: value for name, value in own.items() if value is not None}


def conditions_of(point: Point) -> list[str]:
    """For each measurement: a text that is the same wherever it is taken in the same way."""
    # A program is told all values of the sweep.
    has_programs = any(map(point.programs_on, point.topology.roles or [""]))
    around = point.model_dump_json(exclude={"measure"} if has_programs else {"measure", "params"})
    steps = [step.model_dump(mode="json") for step in point.measure]
    return [
        json.dumps([index, [steps[other] for other in group]]) + around
        for group in point.groups
        for index in group
    ]


def depends_on(places: Sequence[tuple[Point, int]], variable: str) -> bool:
    """False if the sweep has this variable, and its values all leave these measurements alike."""
    ways: dict[str, set[str]] = defaultdict(set)
    values = set()
    for point, index in places:
        params = {fold(name): value for name, value in point.params.items()}
        values.add(repr(params.pop(variable, None)))
        ways[repr((params, index))].add(conditions_of(point)[index])
    is_alone = len(ways) == len(places)
    return len(values) < 2 or is_alone or any(len(each) > 1 for each in ways.values())
