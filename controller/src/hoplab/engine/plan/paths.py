"""Each measurement's path, as the medium, the devices and the other measurements make it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from hoplab.experiment.experiment import Point
from hoplab.kinds.measurements.interfaces import ChangesTopology, Scheduled
from hoplab.kinds.measurements.path import SEGMENT, Hop, Load, PathModel
from hoplab.kinds.protocols.base import PathProtocol
from hoplab.model.device import Device
from hoplab.model.medium import Medium, Quality
from hoplab.model.schedule import LinkSchedule
from hoplab.model.units import SECOND

_PATH_HEADERS = 100
_LONGEST_SIGNATURE = {"rsa": 512, "ml": 3309}
_LONGEST_CURVE_SIGNATURE = 140
# The source's, the last relay's, and one on an acknowledgment.
_SIGNATURES_PER_PACKET = 3
# Below this share of the channel, packets do not pile up.
_BUSY = 0.8
# Queues drain this much more slowly when frames collide, at worst.
_IN_A_ROOM, _WITH_HIDDEN_NODES = 1.5, 4
# By which a daemon's route may be longer than the shortest, while links change.
_DETOUR_HOPS = 3
# Of each attempt, on the longest link that path loss allows.
_LOSS_AT_THE_EDGE = 0.5


def paths_of(
    point: Point, devices: Mapping[str, Device], *, emulated: bool, collides: bool = True
) -> list[PathModel]:
    """In the order of `point.measure`. On real nodes, a medium still says how long to wait."""
    paths = [_alone(point, step, devices, emulated) for step in point.measure]
    for group in point.groups:
        loads = {n: load for n in group if (load := point.measure[n].offered(paths[n]))}
        backlog = _backlog([(paths[n], load) for n, load in loads.items()])
        backlog *= _slowing(point) if emulated and collides else 1
        changes = bool(point.mobility) or any(
            isinstance(point.measure[n], ChangesTopology) for n in group
        )
        for number in group:
            paths[number] = replace(
                paths[number],
                backlog=backlog + _fetching(point, paths[number]) + _search(point, paths[number]),
                is_shared=len(group) > 1,
                is_crowded=any(n != number and not load.is_echoed for n, load in loads.items()),
                changes=changes,
            )
    return paths


def air_round_trip(paths: Sequence[PathModel]) -> float:
    """The longest, of a full packet and a short reply. Devices' own time is left out."""
    return max(replace(path, per_frame=0, per_byte=0).round_trip(SEGMENT) for path in paths)


def _slowing(point: Point) -> float:
    if not (point.medium and point.medium.preset.phy):
        return 1
    return _WITH_HIDDEN_NODES if point.reach == "neighbours" or point.medium.rts else _IN_A_ROOM


def _fetching(point: Point, path: PathModel) -> float:
    """Where relays sign, each node holds the first packet until it has asked for certificates."""
    return 2 * len(path.hops) * path.round_trip(0, SEGMENT) if point.protocol.relays_sign else 0


def _search(point: Point, path: PathModel) -> float:
    """On demand, the first packet waits for a request and its reply."""
    if not (daemon := point.daemon) or not daemon.kind.on_demand:
        return 0
    waits = daemon.kind.discovery_seconds(daemon, len(path.hops), is_lossy=path.is_lossy)
    return waits + path.round_trip()


def _wire(point: Point, ends: Sequence[str]) -> Hop | None:
    if not (point.backbone and point.backbone.joins(*ends)):
        return None
    cable = Medium.model_construct(rate=point.backbone.rate, delay=point.backbone.delay)
    return _direction(cable, cable)


def _hop(medium: Medium, ends: Sequence[str]) -> Hop:
    """The worse of its two directions, since replies come back."""
    one, other = ends
    both = (medium.by_direction.get(way, medium) for way in ((one, other), (other, one)))
    there, back = (_direction(medium, link) for link in both)
    return replace(
        there,
        rate=min(filter(None, (there.rate, back.rate)), default=None),
        delay=(there.delay + back.delay) / 2,
        jitter=max(there.jitter, back.jitter) + abs(there.delay - back.delay) / 2,
        loss=max(there.loss, back.loss),
        bad_share=max(there.bad_share, back.bad_share),
    )


def _direction(medium: Medium, link: Quality) -> Hop:
    # Under path loss, any link may be a long one.
    slowest = medium.preset.phy.rates[0][0] if medium.path_loss and medium.preset.phy else None
    return Hop(
        preset=medium.preset,
        rate=link.rate or slowest or medium.preset.rate,
        delay=(link.delay or 0) / SECOND,
        jitter=(link.jitter or 0) / SECOND,
        loss=max(link.loss or 0, _LOSS_AT_THE_EDGE if medium.path_loss else 0),
        bad_share=link.burst.bad / (link.burst.good + link.burst.bad) if link.burst else 0,
        retries=medium.attempts - 1,
    )


def _alone(
    point: Point, step: Scheduled, devices: Mapping[str, Device], emulated: bool
) -> PathModel:
    medium, protocol = point.medium or Medium(), point.protocol
    signature = protocol.scheme and protocol.scheme.signature
    added = _PATH_HEADERS if protocol.settings else 0
    if signature:
        longest = _LONGEST_SIGNATURE.get(signature.partition("-")[0], _LONGEST_CURVE_SIGNATURE)
        added += _SIGNATURES_PER_PACKET * longest
    in_agents = protocol.queue if devices and isinstance(protocol, PathProtocol) else 0

    def along(route: Sequence[str]) -> PathModel:
        hops = tuple(_wire(point, ends) or _hop(medium, ends) for ends in pairwise(route))
        slowed = [devices[role] for role in route if role in devices]
        signing = sum(sum(device.times(signature or "").values()) for device in slowed)
        handling = sum(2 * device.per_frame + device.per_packet for device in slowed)
        return PathModel(
            hops=hops,
            delay=sum(hop.delay for hop in hops),
            added_bytes=added,
            per_frame=(handling + 2 * signing) / SECOND,
            per_byte=2 * sum(device.per_byte for device in slowed) / SECOND,
            queue=medium.queue + in_agents,
            is_emulated=emulated and point.medium is not None,
        )

    topologies = [point.topology, *(phase.topology for phase in point.phases)]
    routes = [route for each in topologies for ends in step.paths if (route := each.route(*ends))]
    routes += [
        _longest_route(point, point.schedule, ends, devices)
        for ends in step.paths
        if point.schedule
    ]
    # A broadcast crosses every kind of link once.
    links = [("", ""), *medium.by_direction]
    first, *others = map(along, routes or links)
    slowest = max([first, *others], key=lambda path: (path.one_way(SEGMENT), len(path.hops)))
    return replace(slowest, delay=first.delay)


def _longest_route(
    point: Point, schedule: LinkSchedule, ends: tuple[str, str], devices: Mapping[str, Device]
) -> list[str]:
    """Under a schedule, any role may relay. The slowed ones stand for the worst case."""
    relays = schedule.most_hops(*ends) - 1 + _DETOUR_HOPS * bool(point.daemon)
    others = sorted(
        (role for role in schedule.roles if role not in ends), key=lambda r: r not in devices
    )
    return [ends[0], *others[:relays], ends[1]]


def _backlog(loads: Sequence[tuple[PathModel, Load]]) -> float:
    """All share one channel. What it has not carried when they stop fits in the queues."""
    work = in_queues = one_each = 0.0
    for path, load in loads:
        each = path.channel_seconds(load.size) * (1 + load.is_echoed)
        # A relay that gets more than one sender's packets fills its queue too.
        queues = (len(path.hops) + 1) / 2 if load.is_echoed or len(loads) > 1 else 1
        work += each * load.packets
        in_queues += each * path.queue * queues
        one_each += each
    spare = _BUSY * min((load.seconds for _, load in loads), default=0)
    return min(max(work - spare, 0), in_queues) + one_each
