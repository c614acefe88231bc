"""The key `mobility` of an experiment."""

import math
import re
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from hoplab.model import limits
from hoplab.model.section import Role, Section, Text, dashed, one_of, rarely
from hoplab.model.topology import Seed
from hoplab.model.units import DURATION, Coordinate, Metres, Nanoseconds

Track = list[list[float]]
"""Waypoints of seconds, x and y. A node moves evenly between them, and else stands still."""

_KEYS_OF = {
    "random-waypoint": {"pause"},
    "gauss-markov": {"memory"},
    "group": {"pause", "groups", "spread"},
}
_OF_EVERY_MODEL = {"area", "speed", "seed"}


def _speeds(value: Any) -> Any:
    """One speed stands for both bounds, and may have its unit."""
    both = value if isinstance(value, list) or value is None else [value, value]
    return both and [re.sub(r"\s*m/s$", "", s) if isinstance(s, str) else s for s in both]


def _seconds(waypoint: Any) -> Any:
    """A waypoint's time may have a unit, as other durations do."""
    if isinstance(waypoint, list) and waypoint and str(waypoint[0])[-1:].isalpha():
        return [DURATION.parse(waypoint[0]) / 1e9, *waypoint[1:]]
    return waypoint


def _in_order(track: Track) -> Track:
    if track[0][0] < 0 or any(later[0] < earlier[0] for earlier, later in pairwise(track)):
        raise ValueError("put the waypoints in order of time, from 0 on.")
    return track


Speed = Annotated[float, Field(ge=0.01, le=1000)]
Waypoint = Annotated[list[Coordinate], Field(min_length=3, max_length=3), BeforeValidator(_seconds)]
Waypoints = Annotated[list[Waypoint], Field(min_length=1), AfterValidator(_in_order)]


class Mobility(Section):
    """Give one of `model`, `file` and `waypoints`. Times count from the first measurement."""

    model: Annotated[str, one_of(*_KEYS_OF, what="model"), BeforeValidator(dashed)] | None = rarely(
        None
    )
    """Draws a walk for each repetition."""
    file: Annotated[Text, Field(min_length=1)] | None = rarely(None)
    """An ns-2 or BonnMotion trace beside the experiment. Its nodes are the roles, in order."""
    waypoints: Annotated[dict[Role, Waypoints], Field(min_length=1)] | None = rarely(None)
    """By role: a list of [time, x, y]. The node moves evenly from each to the next."""
    area: Annotated[list[Metres], Field(min_length=2, max_length=2)] | None = rarely(None)
    """Width and height in metres. A model needs it."""
    speed: Annotated[
        Annotated[list[Speed], Field(min_length=2, max_length=2)] | None,
        BeforeValidator(_speeds, json_schema_input_type=list[float | str] | float | str | None),
    ] = rarely(None)
    """Metres a second: the least and the most, or one value. A model needs it."""
    pause: Annotated[Nanoseconds, DURATION.within("0s", "12h")] | None = rarely(None)
    """At each waypoint. Default: 0s."""
    memory: Annotated[float, Field(ge=0, le=1)] | None = Field(None, exclude_if=lambda v: v is None)
    """Of gauss-markov: how much of its speed and heading lasts a second. Default: 0.75."""
    groups: Annotated[int, Field(ge=1, le=limits.ROLES)] | None = rarely(None)
    """Of group: how many there are. The roles fill them in order. Default: 1."""
    spread: Metres | None = rarely(None)
    """Of group: how far a node may be from its group's centre. Default: a tenth of the area's
    shorter side."""
    seed: Seed | None = Field(None, exclude_if=lambda seed: seed is None)
    """Gives every repetition this one walk. Default: the run's seed and the repetition decide."""
    duration: Annotated[Nanoseconds, DURATION.within("1s", "12h")] | None = rarely(None)
    """For how long the nodes move, at most. Default: long enough for the measurements."""

    @property
    def ends_at(self) -> float:
        """The second of the last waypoint. A model has none."""
        return max((track[-1][0] for track in (self.waypoints or {}).values()), default=math.inf)

    @model_validator(mode="after")
    def _one_source(self, info: ValidationInfo) -> Self:
        given = [key for key in ("model", "file", "waypoints") if getattr(self, key)]
        # A stored experiment also has the waypoints that the file gave.
        is_resolved = "roles" not in (info.context or {}) and given == ["file", "waypoints"]
        if len(given) != 1 and not is_resolved:
            raise ValueError("give exactly one of: model, file, waypoints.")
        allowed = _KEYS_OF[self.model] | _OF_EVERY_MODEL if self.model else set()
        for key in sorted(_OF_EVERY_MODEL.union(*_KEYS_OF.values()) - allowed):
            if getattr(self, key) is not None:
                raise ValueError(f"{key} has no effect with {self.model or given[0]}. Remove it.")
        return self

    @model_validator(mode="after")
    def _can_be_walked(self) -> Self:
        if not self.model:
            return self
        if not (self.area and self.speed):
            raise ValueError("a model needs area and speed, as in area: [500, 500], speed: [1, 5].")
        if self.speed[0] > self.speed[1]:
            raise ValueError("give the least speed first.")
        if self.speed[1] > min(self.area):
            raise ValueError("nodes would cross the area in under a second. Make it larger.")
        if 4 * (self.spread or 0) > min(self.area):
            raise ValueError("spread is over a quarter of the area's shorter side.")
        return self
