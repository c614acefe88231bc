"""A trial's own walk and changes of links: drawn, handed to the nodes, and read back from plans."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hoplab.engine.plan import layout
from hoplab.engine.plan.context import RunContext
from hoplab.engine.plan.large_networks import addressed
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Point, Trial
from hoplab.experiment.plan import Plan
from hoplab.kinds.measurements.interfaces import ChangesTopology
from hoplab.model import limits
from hoplab.model.mobility.links import links_of
from hoplab.model.mobility.models import walks
from hoplab.model.mobility.section import Track
from hoplab.model.schedule import LinkSchedule, Loss
from hoplab.model.topology import Topology
from hoplab.model.wire.schedule import LossChange, Sampling, Schedule
from hoplab.util.seeded_random import draw

# All nodes together send ten probes a second, which take 1% of a real channel at its lowest rate.
_PROBE_GAP_MS, _LEAST_INTERVAL_MS, _MOST_PROBES = 100, 250, 20_000


def on_its_own(point: Point, roles: tuple[str, ...], seed: int, repeat: int) -> Point:
    """With the links that one repetition starts with, and their changes."""
    if not point.mobility:
        schedule = _of_time_line(point, roles)
        return point.in_trial(point.topology, schedule) if schedule else point
    assert isinstance(point.topology.range, float)
    tracks = tracks_of(point, roles, seed, repeat)
    schedule = links_of(tracks, point.topology.range, point.moving_seconds)
    return point.in_trial(_at_start(point, schedule), schedule, tracks)


def with_schedule(context: RunContext, trial: Trial) -> Trial:
    """As `on_its_own`, with what the run's nodes need beyond that."""
    roles = tuple(context.nodes)
    try:
        point = on_its_own(trial.point, roles, context.seed, trial.repeat)
    except ValueError as error:
        raise HoplabError(f"in trial {trial.index}, {error}") from None
    schedule, tracks, topology = point.schedule, point.tracks, point.topology
    if losses := [] if context.virtual else _one_way_losses(point, roles):
        schedule = schedule or LinkSchedule(roles, _places(topology, roles), [])
        schedule = replace(schedule, losses=[*losses, *schedule.losses])
    if not schedule:
        return trial
    if not point.daemon and len(roles) * len(schedule.changes) > limits.CHANGES_AT_ALL_NODES:
        count = f"{len(roles)} nodes would each follow {len(schedule.changes):,} changes"
        fix = "Use a routing daemon, or fewer or slower nodes"
        raise HoplabError(f"in trial {trial.index}, {count} to keep static routes. {fix}")
    return replace(trial, point=point.in_trial(topology, schedule, tracks))


def tracks_of(point: Point, roles: Sequence[str], seed: int, repeat: int) -> dict[str, Track]:
    """In the order of the roles. All points of a sweep share a repetition's seed."""
    assert point.mobility
    asked, fixed = point.mobility, point.topology.positions or {}
    seed = draw(f"{seed}:{repeat}:mobility", 6) if asked.seed is None else asked.seed
    moving = [role for role in roles if role not in fixed]
    tracks = asked.waypoints or walks(asked, moving, seed, point.moving_seconds)
    return {role: [[0, *fixed[role]]] if role in fixed else tracks[role] for role in roles}


def _at_start(point: Point, schedule: LinkSchedule) -> Topology:
    return Topology.of(schedule.topology.pairs, range=point.topology.range)


def _places(topology: Topology, roles: Sequence[str]) -> list[tuple[int, int]]:
    places = {role: place for place, role in enumerate(roles)}
    return [(min(places[a], places[b]), max(places[a], places[b])) for a, b in topology.pairs]


def _of_time_line(point: Point, roles: tuple[str, ...]) -> LinkSchedule | None:
    for group in point.groups:
        for step in (point.measure[index] for index in group):
            if isinstance(step, ChangesTopology) and step.is_dense:
                return replace(step.schedule(point.topology, roles), first=group[0])
    return None


def _one_way_losses(point: Point, roles: Sequence[str]) -> list[Loss]:
    """Real nodes have no air, so their filters make these. A filter comes after the retries."""
    if not (medium := point.medium):
        return []
    return [
        Loss(0, roles.index(sender), roles.index(receiver), loss**medium.attempts, loss)
        for (sender, receiver), loss in point.one_way_losses.items()
    ]


def schedules(context: RunContext, point: Point) -> dict[str, Schedule]:
    """By role."""
    if not (whole := point.schedule):
        return {}
    nodes = [(context.link_addresses[r], ready.link.mac) for r, ready in context.nodes.items()]
    expected_ms = math.ceil(2000 * point.measuring_seconds)
    gap_ms = max(_PROBE_GAP_MS, expected_ms // _MOST_PROBES)
    interval_ms = max(_LEAST_INTERVAL_MS, gap_ms * len(nodes))

    wanted = set(addressed(context, point))
    destinations = [place for place, role in enumerate(context.nodes) if role in wanted]

    def schedule(own: int) -> Schedule:
        # The lists are shared and unchecked, since a hundred nodes may have thousands of changes.
        return Schedule.model_construct(
            step=layout.FIRST_MEASUREMENT_STEP + whole.first,
            nodes=nodes,
            destinations=[] if point.daemon else destinations,
            links=[link for link in whole.links if own in link] if point.daemon else whole.links,
            changes=[c for c in whole.changes if own in c[1:]] if point.daemon else whole.changes,
            losses=[
                LossChange(
                    at_ms=x.at_ms, sender=x.sender, loss=x.share, broadcast_loss=x.broadcast_share
                )
                for x in whole.losses
                if x.receiver == own
            ],
            sampling=Sampling(
                port=layout.TIMELINE_PORT,
                first_ms=(own + 1) * interval_ms // len(nodes),
                interval_ms=interval_ms,
                count=2 * _MOST_PROBES // len(nodes),
            ),
        )

    return {role: schedule(own) for own, role in enumerate(context.nodes)}


def as_planned(point: Point, plans: Mapping[str, Plan]) -> Point:
    """A trial is judged by the walk that its nodes were given, whatever a model draws today."""
    given = [plan.schedule for plan in plans.values() if plan.schedule]
    if not given:
        return point
    parts = given if point.daemon else given[:1]
    links = sorted({link for part in parts for link in part.links})
    changes = sorted({change for part in parts for change in part.changes})
    if any(not 0 <= a < b < len(plans) for *_, a, b in (*links, *changes)):
        raise HoplabError("a plan's schedule names a node that the run does not have")
    first = given[0].step - layout.FIRST_MEASUREMENT_STEP
    schedule = LinkSchedule(tuple(plans), links, changes, first=first)
    return point.in_trial(
        _at_start(point, schedule) if point.mobility else point.topology, schedule
    )
