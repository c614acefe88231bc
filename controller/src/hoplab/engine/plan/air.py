"""A trial's medium and devices, as the emulated air is told them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from hoplab.engine.plan.layout import PATH_PORT, TIMELINE_PORT
from hoplab.experiment.experiment import Point
from hoplab.model.device import Device
from hoplab.model.medium import Medium, Quality

_LARGEST_WINDOW = 1023
_IN_MICROSECONDS = ("wait", "slot", "preamble", "ack", "ack_gap")


def needs_air(point: Point, devices: Mapping[str, Device]) -> bool:
    """On its packet path the agent keeps a device's pace. With plain, only the air can."""
    return bool(point.medium or (devices and not point.protocol.settings))


def air_settings(
    point: Point, roles: Sequence[str], devices: Mapping[str, Device]
) -> dict[str, Any]:
    medium = point.medium or Medium()
    paced_here = {} if point.protocol.settings else devices

    def host(device: Device | None) -> dict[str, int]:
        return {key: getattr(device, key, 0) for key in ("per_frame", "per_byte")}

    def link(quality: Quality) -> dict[str, Any]:
        return {
            "rate": quality.rate or medium.preset.rate,
            "delay": quality.delay or 0,
            "jitter": quality.jitter or 0,
            "loss": quality.loss or 0,
            "burst": quality.burst and [quality.burst.good, quality.burst.bad],
        }

    access = asdict(medium.preset)
    access |= {key: access[key] * 1000 for key in _IN_MICROSECONDS}
    access["largest_window"] = _LARGEST_WINDOW if medium.preset.window else 0
    if medium.retries is not None:
        access["retries"] = medium.retries
    return {
        "stations": [host(paced_here.get(role)) for role in roles],
        "access": access,
        "link": link(medium),
        "links": [[*map(roles.index, own.between), link(own.over(medium))] for own in medium.links],
        "queue": medium.queue,
        "reorder": medium.reorder,
        "path_port": PATH_PORT,
        "proof_port": TIMELINE_PORT,
    }
