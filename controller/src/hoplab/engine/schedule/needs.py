"""What an experiment needs: abilities of each role's node, and time."""

from hoplab.engine.plan.paths import paths_of
from hoplab.experiment.experiment import Experiment, Point
from hoplab.kinds.radios import RADIOS
from hoplab.model.wire.abilities import (
    BACKBONE,
    CAPTURE,
    COMMANDS,
    EVENTS,
    FILTER,
    IPV6,
    MOBILITY,
    OVERLAP,
    STATES,
    WIDTH,
    Ability,
)

PASSING = frozenset(STATES)
"""States that can change while an agent runs."""
OF_REAL_NODES = PASSING | {WIDTH} | {kind.ability for kind in RADIOS.values()}
"""Virtual nodes are excused from these."""
_SECONDS_PER_TRIAL = 2
_SECONDS_FOR_RADIOS = 10
_SECONDS_FOR_THE_WAY_BACK = 20


def expected_seconds(experiment: Experiment, per_trial: float = _SECONDS_PER_TRIAL) -> float:
    """A command counts with its deadline."""

    def trial(point: Point) -> float:
        slow = point.radio and point.radio.kind.own_network
        around = per_trial + (_SECONDS_FOR_RADIOS if slow else 0)
        around += _SECONDS_FOR_THE_WAY_BACK if point.daemon and point.phases else 0
        around += point.daemon.kind.usual_seconds(point.daemon) if point.daemon else 0
        paths = paths_of(point, experiment.devices, emulated=True)
        ends = [
            step.delay_seconds + step.expected_seconds + path.round_trip() + path.backlog
            for step, path in zip(point.measure, paths, strict=True)
        ]
        return around + sum(max(ends[index] for index in group) for group in point.groups)

    return sum(map(trial, experiment.points)) * experiment.most_repeats


def _for_scenario(point: Point, role: str) -> set[Ability]:
    asked = {
        point.daemon and point.daemon.kind.ability: True,
        BACKBONE: point.backbone,
        IPV6: point.ip == 6,
        EVENTS: point.protocol_events,
        COMMANDS: point.programs_on(role),
        CAPTURE: point.capture and point.capture.snap_at(role),
        MOBILITY: point.has_many_changes or point.topology.one_way or point.has_one_way_loss,
        OVERLAP: any(step.joins or step.delay_seconds for step in point.measure),
    }
    return {ability for ability, is_needed in asked.items() if ability and is_needed}


def needs_of(experiment: Experiment) -> dict[str, set[Ability]]:
    needs: dict[str, set[Ability]] = {role: set() for role in experiment.nodes}
    for point in experiment.points:
        uses = point.radio_uses(needs)
        on_path, relayed = point.protocol.settings is not None, point.has_relays
        for role, needed in needs.items():
            for step in point.measure:
                needed |= step.abilities(role, on_path=on_path, relayed=relayed)
            needed |= _for_scenario(point, role)
            needed |= {FILTER} if any(use.kind.own_network for use in uses) else set()
        for use in uses:
            for role in use.roles:
                needs[role] |= use.kind.needs(use.keys)
    return needs
