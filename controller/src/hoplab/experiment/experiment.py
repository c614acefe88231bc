"""An experiment with its sweep written out and every default filled in."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from hoplab.errors import BadInput
from hoplab.experiment.expect import Expectation, Until, matches
from hoplab.experiment.misbehave import Cheats
from hoplab.experiment.plots import PlotSpec
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.data import Phase
from hoplab.kinds.measurements.interfaces import ChangesTopology
from hoplab.kinds.protocols import PROTOCOLS
from hoplab.kinds.protocols.base import Protocol
from hoplab.kinds.protocols.program import OwnProtocol
from hoplab.kinds.radios.base import RadioUse
from hoplab.kinds.radios.section import Radio
from hoplab.kinds.routing.section import Routing
from hoplab.model import limits
from hoplab.model.addresses import IpVersion
from hoplab.model.backbone import Backbone
from hoplab.model.capture import Capture
from hoplab.model.device import Device, Emulate
from hoplab.model.medium import Medium
from hoplab.model.mobility.section import Mobility, Track
from hoplab.model.programs import Program, Service, Setup
from hoplab.model.schedule import LinkSchedule
from hoplab.model.section import Name, Section, Text, fold, rarely
from hoplab.model.topology import Seed, Topology
from hoplab.model.units import DURATION, SECOND, Nanoseconds, written
from hoplab.model.wire.base import Bytes
from hoplab.util.registry import tagged_union

if TYPE_CHECKING:
    AnyMeasurement = Measurement
    AnyProtocol = Protocol
else:
    AnyMeasurement = tagged_union(MEASUREMENTS.values())
    AnyProtocol = tagged_union(PROTOCOLS.values())


# For the waits at a measurement's end, in which nodes keep moving.
_SECONDS_AFTER_EACH = 30


class UnreadableExperiment(BadInput, ValueError):
    """A stored one, which a later release may have written."""


class NodeChoice(Section):
    """Which node may play a role. Left empty: any free one."""

    name: Name | None = None
    """Only the node of this name."""
    labels: dict[Name, Text] = Field(default_factory=dict)
    """Only a node that has all of these labels."""
    emulate: Emulate | None = None
    """A device profile: the node takes as long as that device would."""

    @property
    def is_picky(self) -> bool:
        return bool(self.name or self.labels)


class Metering(Section):
    idle: Annotated[Nanoseconds, DURATION.within("1s", "10min")] | None = rarely(None)
    """How long each trial measures the idle draw of nodes that have a meter. Default: for five
    readings of the slowest meter, and 2 s or more."""
    model: Annotated[Text, Field(min_length=1)] | None = rarely(None)
    """The device profile for nodes without a meter: a name, or the path of a YAML file. Default:
    one that fits the node and the medium."""


class Recovery(Section):
    """What a run does when a node, the controller or its database goes away."""

    wait: Annotated[Nanoseconds, DURATION.within("0s", "24h")] = written("10min")
    """How long to wait for a node to come back, each time. After that the run fails. With 0s, it
    fails at a node's first fault."""
    retries: Annotated[int, Field(ge=0, le=limits.RETRIES)] = 5
    """How often an interrupted trial is done again. After that it fails, and the run goes on."""
    spare: bool = False
    """Lets a free node with the same labels take the role of one that stays away."""


class Header(Section):
    """The keys of an experiment that a sweep cannot change."""

    name: Annotated[Text, Field(min_length=1, max_length=100)]
    """Shown in lists of runs."""
    description: Annotated[Text, Field(max_length=4000)] = ""
    """Kept with every run."""
    repeat: Annotated[int, Field(ge=1, le=limits.TRIALS)] = 1
    """How often each point of the sweep is run."""
    seed: Seed | None = None
    """The seed for the order of trials. Default: one is drawn, and kept with the run."""
    until: Until | None = None
    """Repeats further, until the intervals are narrow enough."""
    baseline: dict[str, Any] = {}
    """Values of the sweep that others are compared with. Default: the first protocol."""
    expect: Annotated[list[Expectation], Field(max_length=limits.EXPECTATIONS)] = []
    """Bounds on figures. A miss gives exit status 1."""
    plots: Annotated[list[PlotSpec], Field(max_length=limits.PLOTS)] = rarely([])
    """Your own plots. A report shows them first."""
    energy: Metering | None = None
    """How energy is measured or modelled."""
    recovery: Recovery | None = rarely(None)
    """What the run does after a fault. Default: wait ten minutes, and retry five times."""

    @property
    def most_repeats(self) -> int:
        return max(self.repeat, self.until.at_most) if self.until else self.repeat


class Point(BaseModel):
    """One combination of the sweep's values."""

    model_config = ConfigDict(frozen=True)

    params: dict[str, Any]
    named: list[str] = rarely([])
    """The variables for which `params` has a value's name, and not the value."""
    topology: Topology
    protocol: AnyProtocol
    measure: list[AnyMeasurement]
    misbehave: dict[str, Cheats] = {}
    medium: Medium | None = None
    radio: Radio | None = None
    routing: Routing | None = None
    setup: list[Setup] = rarely([])
    services: list[Service] = rarely([])
    capture: Capture | None = rarely(None)
    mobility: Mobility | None = rarely(None)
    backbone: Backbone | None = rarely(None)
    ip: IpVersion = Field(4, exclude_if=lambda version: version == 4)
    _schedule: LinkSchedule | None = PrivateAttr(None)
    _tracks: Mapping[str, Track] | None = PrivateAttr(None)

    def in_trial(
        self, topology: Topology, schedule: LinkSchedule, tracks: Mapping[str, Track] | None = None
    ) -> Self:
        """A trial's own copy. Each repetition may have another walk, so none is stored here."""
        own = self.model_copy(update={"topology": topology})
        own._schedule, own._tracks = schedule, tracks
        return own

    @property
    def schedule(self) -> LinkSchedule | None:
        """Only in a trial's own copy, as is the next."""
        return self._schedule

    @property
    def tracks(self) -> Mapping[str, Track] | None:
        return self._tracks

    @property
    def has_many_changes(self) -> bool:
        """Its links follow a schedule, and results sum the changes up."""
        dense = (step.is_dense for step in self.measure if isinstance(step, ChangesTopology))
        return bool(self.mobility) or any(dense)

    @cached_property
    def one_way_losses(self) -> dict[tuple[str, str], float]:
        """That real nodes' filters can make. A time line of single changes replaces their rules."""
        if not (medium := self.medium) or not self.is_all_wifi or self.phases:
            return {}
        # A survey's losses are the room's own, and a map's are not.
        given = [*([] if medium.file else medium.surveyed or []), *medium.links]
        ways = [link.directions[0] for link in given if link.source and link.loss]
        return {way: loss for way in ways if (loss := medium.by_direction[way].loss)}

    @property
    def has_one_way_loss(self) -> bool:
        return bool(self.one_way_losses)

    @property
    def is_all_wifi(self) -> bool:
        return not self.radio or (self.radio.kind.driver.own_interface and not self.radio.bluetooth)

    @property
    def measuring_seconds(self) -> float:
        """Rather too many than too few."""
        ends = [step.delay_seconds + 1.5 * step.expected_seconds for step in self.measure]
        return sum(max(ends[n] for n in group) + _SECONDS_AFTER_EACH for group in self.groups)

    @property
    def moving_seconds(self) -> float:
        assert self.mobility
        given = self.mobility.duration
        wanted = given / SECOND if given else math.ceil(self.measuring_seconds)
        return min(wanted, self.mobility.ends_at)

    @property
    def air_follows_changes(self) -> bool:
        """With path loss, signals follow the distances, which a time line does not change."""
        if not self.medium or self.reach != "neighbours":
            return False
        return bool(self.mobility) or not self.medium.path_loss

    def proven_paths(self, moment: str) -> list[tuple[str, str]]:
        """Moving nodes may start without a route, and a daemon is not made to find its way back."""
        if self.has_many_changes and self.daemon and moment == "after":
            return []
        return [path for path in self.paths if self.topology.route(*path)]

    @property
    def daemon(self) -> Routing | None:
        return self.routing if self.routing and self.routing.kind.ability else None

    @property
    def observes_routes(self) -> bool:
        """A daemon or the user's protocol decides them, so none is demanded."""
        return bool(self.daemon) or isinstance(self.protocol, Program)

    @property
    def protocol_events(self) -> list[str]:
        return self.protocol.events if isinstance(self.protocol, OwnProtocol) else []

    @property
    def counts_hops(self) -> bool:
        """Its relays lower the TTL."""
        return not self.daemon or self.daemon.counts_hops

    @property
    def converges_in_air(self) -> bool:
        return bool(self.daemon and self.medium and not self.daemon.kind.on_demand)

    @property
    def reach(self) -> str:
        usual = "neighbours" if self.topology.range or self.topology.use else "room"
        return (self.medium and self.medium.reach) or usual

    def radio_uses(self, roles: Iterable[str]) -> list[RadioUse]:
        with_radio = (role for role in roles if not self.is_wired(role))
        return (self.radio or Radio()).uses(self.topology, with_radio)

    def is_wired(self, role: str) -> bool:
        return bool(self.backbone and self.backbone.host == role)

    def member_for(self, role: str) -> str:
        """The role that runs the protocol for it."""
        return self.backbone.gateway if self.backbone and self.is_wired(role) else role

    @property
    def groups(self) -> list[list[int]]:
        """The places of the measurements that are taken at the same time."""
        starts = [index for index, step in enumerate(self.measure) if not step.joins]
        return [list(range(*span)) for span in pairwise([*starts, len(self.measure)])]

    @cached_property
    def phases(self) -> list[Phase]:
        """What its measurements make of the topology."""
        return [phase for step in self.measure for phase in self.phases_of(step)]

    def phases_of(self, step: Measurement) -> list[Phase]:
        return step.phases(self.topology) if isinstance(step, ChangesTopology) else []

    def programs_on(self, role: str) -> list[Program]:
        daemon = self.routing and self.routing.program
        relaying = () if self.is_wired(role) else (self.protocol, daemon)
        parts = (*self.setup, *self.services, *relaying, *self.measure)
        return [each for each in parts if isinstance(each, Program) and each.runs_on(role)]

    @property
    def has_relays(self) -> bool:
        is_far = (to not in self.topology.neighbours(source) for source, to in self.paths)
        return self.has_many_changes or any(is_far)

    @property
    def paths(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(path for step in self.measure for path in step.paths))

    @property
    def endpoints(self) -> list[str]:
        ends = [role for path in self.paths for role in path]
        return list(dict.fromkeys([*ends, *map(self.member_for, ends)]))


@dataclass(frozen=True)
class Trial:
    index: int
    """By point of the sweep, then by repetition. Repetitions that were added later follow."""
    repeat: int
    point: Point


class Experiment(Header):
    nodes: dict[str, NodeChoice]
    points: Annotated[list[Point], Field(min_length=1)]
    devices: dict[str, Device] = {}
    """By role: the profiles that `emulate` named."""
    energy_profile: Device | None = rarely(None)
    """The one that `energy.model` named."""
    files: dict[str, Bytes] = rarely({})
    """By path: what its programs find in their folder."""
    extended_from: Annotated[int, Field(ge=1, le=limits.TRIALS)] | None = rarely(None)
    """The repetitions that the run had room for at first. Their trials keep their numbers."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        """A file is checked before it gets here, but a bundle's experiment is not."""
        if self.trial_count > limits.TRIALS or len(self.nodes) > limits.ROLES:
            raise ValueError("it has too many trials or roles")
        if (self.extended_from or 0) > self.most_repeats:
            raise ValueError("it has fewer repetitions than it was extended from")
        return self

    @classmethod
    def stored(cls, document: Mapping[str, Any], *, to_run: bool = False) -> Self:
        """From a result. Keys of a later release are skipped, unless it is `to_run` again."""
        try:
            return cls.model_validate(document, context={"skip_unknown_keys": not to_run})
        except ValidationError as invalid:
            first = invalid.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise UnreadableExperiment(
                f"this hoplab cannot read the run's experiment, so it may need an upgrade "
                f"({place}: {first['msg'][:200]})"
            ) from None

    @cached_property
    def baselines(self) -> dict[int, int]:
        """By point: the one that it is compared with, which is alike in all else."""
        chosen = {fold(variable) for variable in self.baseline}

        def all_else(point: Point) -> str:
            if chosen:
                return repr([v for name, v in point.params.items() if fold(name) not in chosen])
            return point.model_dump_json(exclude={"params", "protocol"})

        keys, firsts = [all_else(point) for point in self.points], dict[str, int]()
        for number, point in enumerate(self.points):
            if matches(self.baseline, point.params):
                firsts.setdefault(keys[number], number)
        return {n: firsts[key] for n, key in enumerate(keys) if firsts.get(key, n) != n}

    @property
    def runs_programs(self) -> bool:
        return any(point.programs_on(role) for point in self.points for role in self.nodes)

    @property
    def trial_count(self) -> int:
        return len(self.points) * self.most_repeats

    def place_of(self, index: int) -> tuple[int, int]:
        """A trial's point of the sweep, by number, and its repetition."""
        first = self.extended_from or self.most_repeats
        if index < first * len(self.points):
            return divmod(index, first)
        repeat, number = divmod(index, len(self.points))
        return number, repeat

    def point_of(self, index: int) -> Point:
        return self.points[self.place_of(index)[0]]

    def extension_to(self, repeat: int) -> dict[str, int]:
        """The keys that change when a run goes on to that many repetitions."""
        if repeat < self.repeat:
            raise BadInput(f"the run has {self.repeat} repetitions, and can only get more")
        if (count := repeat * len(self.points)) > limits.TRIALS:
            raise BadInput(f"that makes {count:,} trials; the limit is {limits.TRIALS:,}")
        if repeat <= self.most_repeats or len(self.points) == 1:
            return {"repeat": repeat}
        return {"repeat": repeat, "extended_from": self.extended_from or self.most_repeats}

    def first_point(self) -> Self:
        """Once, and without what speaks of other points or repetitions."""
        alone: dict[str, Any] = {
            "repeat": 1,
            "until": None,
            "baseline": {},
            "expect": [],
            "plots": [],
        }
        return self.model_copy(update={"points": self.points[:1], **alone})

    def trials(self, seed: int) -> list[Trial]:
        """In the order to run them: one shuffled block of all points per repetition.

        Slow drift, such as a node warming up, then falls on all points alike. The order comes
        from a hash and not from `random`, so a seed means the same in every Python version.
        """
        places = enumerate(map(self.place_of, range(self.trial_count)))
        trials = [Trial(index, repeat, self.points[number]) for index, (number, repeat) in places]

        def draw(trial: Trial) -> tuple[int, bytes]:
            ticket = f"{seed}:{trial.repeat}:{self.place_of(trial.index)[0]}"
            return trial.repeat, hashlib.sha256(ticket.encode()).digest()

        return sorted(trials, key=draw)
