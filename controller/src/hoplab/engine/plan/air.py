"""A trial's medium and devices, as the emulated air is told them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hoplab.engine.plan.layout import PATH_PORT, TIMELINE_PORT, lead_seconds
from hoplab.experiment.experiment import Point
from hoplab.model.backbone import Backbone
from hoplab.model.device import Device
from hoplab.model.medium import Medium, Quality
from hoplab.model.path_loss import PathLoss
from hoplab.model.results.packet_path import AirModel
from hoplab.model.topology import Topology
from hoplab.model.units import SECOND

MODEL_VERSION = 2
"""Of the agent's crate `air`, which refuses settings for another."""


def needs_air(point: Point, devices: Mapping[str, Device]) -> bool:
    """On its packet path the agent keeps a device's pace. With plain, only the air can."""
    return bool(point.medium or (devices and not point.protocol.settings))


def air_model(point: Point) -> AirModel:
    medium = point.medium or Medium()
    own = {"rate": medium.rate or medium.preset.rate, "reach": point.reach}
    return AirModel(version=MODEL_VERSION, parameters=own | type_settings(medium))


def type_settings(medium: Medium) -> dict[str, Any]:
    """What follows from the medium's type."""
    preset, us = medium.preset, 1000
    common = {"retries": medium.attempts - 1, "overhead_bytes": preset.overhead_bytes}
    if not (phy := preset.phy):
        return common | {"access": {"turns": {"wait": preset.wait * us}}}
    dcf = {
        "slot": preset.slot * us,
        "sifs": phy.sifs * us,
        "difs": preset.wait * us,
        "eifs": (phy.sifs + phy.slowest_ack + preset.wait) * us,
        "window": preset.window,
        "largest_window": phy.largest_window,
        "rts": medium.rts,
        "long_retries": phy.long_retries if medium.retries is None else medium.retries,
        "phy": {
            "preamble": preset.preamble * us,
            "basic_preamble": phy.basic_preamble * us,
            "symbol": phy.symbol * us,
            "added_bits": phy.added_bits,
            "rates": [list(rate) for rate in phy.rates],
            "basic_rates": list(phy.basic_rates),
        },
    }
    return common | {"access": {"dcf": dcf}}


def air_settings(
    point: Point, roles: Sequence[str], devices: Mapping[str, Device]
) -> dict[str, Any]:
    medium, places = point.medium or Medium(), {role: place for place, role in enumerate(roles)}
    paced_here = {} if point.protocol.settings else devices

    def host(device: Device | None) -> dict[str, int]:
        return {key: getattr(device, key, 0) for key in ("per_frame", "per_byte")}

    def link(quality: Quality) -> dict[str, Any]:
        return {
            "rate": quality.rate or (None if medium.path_loss else medium.preset.rate),
            "delay": quality.delay or 0,
            "jitter": quality.jitter or 0,
            "loss": quality.loss or 0,
            "burst": quality.burst and [quality.burst.good, quality.burst.bad],
        }

    return type_settings(medium) | {
        "version": MODEL_VERSION,
        "stations": [host(paced_here.get(role)) for role in roles],
        "link": link(medium),
        "links": [[places[a], places[b], link(own)] for (a, b), own in medium.by_direction.items()],
        "reach": _reach(point, medium, places),
        "queue": medium.queue,
        "reorder": medium.reorder,
        "overhear": medium.overhear,
        "wire": point.backbone and _wire(point.backbone, places),
        "broadcasts_may_wait": bool(point.daemon),
        "origin": _origin(point) + point.converges_in_air,
        "starts_with_routing": point.converges_in_air,
        "lead": round(lead_seconds(len(roles)) * SECOND),
        "path_port": PATH_PORT,
        "proof_port": TIMELINE_PORT,
    }


def _wire(backbone: Backbone, places: Mapping[str, int]) -> dict[str, int | None]:
    ends = {"gateway": places[backbone.gateway], "host": places[backbone.host]}
    return ends | {"rate": backbone.rate, "delay": backbone.delay or 0}


def _origin(point: Point) -> int:
    """The measurement from whose start the changes count."""
    if point.schedule:
        return point.schedule.first
    changing = (group for group in point.groups for n in group if point.phases_of(point.measure[n]))
    return next(changing, [0])[0]


def _reach(point: Point, medium: Medium, places: Mapping[str, int]) -> dict[str, Any]:
    positions = point.topology.positions or point.topology.places or {}
    fixed = {role: [[0.0, *place]] for role, place in positions.items()}
    if fixed and point.backbone:
        fixed[point.backbone.host] = fixed.get(point.backbone.gateway, [])
    tracks = (point.tracks or fixed) if medium.sensing_range or medium.path_loss else {}
    return {
        "is_limited": point.reach == "neighbours",
        "links": [[places[a], places[b]] for a, b in sorted(_directions(point.topology))],
        "changes": [[at, places[a], places[b]] for at, a, b in _changes(point)],
        "tracks": [[[round(s * SECOND), x, y] for s, x, y in tracks[r]] for r in places if tracks],
        "sensing_range": medium.sensing_range,
        "path_loss": medium.path_loss and _path_loss(medium.path_loss),
    }


def _directions(topology: Topology) -> set[tuple[str, str]]:
    return {(sender, role) for role in topology.roles for sender in topology.heard_by(role)}


def _changes(point: Point) -> Iterator[tuple[int, str, str]]:
    if schedule := point.schedule:
        for ms, *ends in schedule.changes:
            one, other = (schedule.roles[end] for end in ends)
            yield from ((ms * 10**6, one, other), (ms * 10**6, other, one))
    before = _directions(point.topology)
    for step in point.measure:
        for phase in point.phases_of(step):
            now, at = _directions(phase.topology), round(step.delay_seconds * SECOND) + phase.at
            yield from ((at, *direction) for direction in sorted(now ^ before))
            before = now


def _path_loss(given: PathLoss) -> dict[str, Any]:
    fading = {"log_normal": given.fading} if isinstance(given.fading, float) else given.fading
    return {"snr_at_1m": given.snr_at_1m, "exponent": given.exponent, "fading": fading}
