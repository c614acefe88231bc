"""What a trial emulated, and whether the host kept up with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hoplab.engine.analysis.reports import NodeReport
from hoplab.engine.plan.layout import StepLayout
from hoplab.experiment.experiment import Point
from hoplab.kinds.measurements.interfaces import UsesCryptography
from hoplab.model.device import Device
from hoplab.model.results.packet_path import AirModel, AirTally, Emulation
from hoplab.model.wire.counters import Counters
from hoplab.model.wire.multiparty import MultipartyFacts

RAN_LATE = "the host ran late"
_LAGGED = "the host could not keep up"
_TOO_SLOW = "was slower than the device that it emulates"
_WORTH_A_WARNING = 0.05
# With fewer frames and less time than these, one stall of the host can make most frames late.
_MANY_FRAMES, _LONG_NS = 20, 100_000_000


@dataclass
class Assessment:
    emulation: Emulation | None = None
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Where the figures show the host's limits and not the emulated ones."""
    withheld: set[int] = field(default_factory=set)
    """Measurements where only the times do so."""
    busy_seconds: dict[str, dict[int, float]] = field(default_factory=dict)
    """By role and step: an emulated device's CPU time."""


def assess(
    point: Point,
    devices: Mapping[str, Device],
    air: Sequence[AirTally] | None,
    reports: Mapping[str, NodeReport],
    model: AirModel | None = None,
) -> Assessment:
    """`air` has a tally for each measurement, or is None if the trial had no emulated air."""
    found, steps = Assessment(), StepLayout(len(point.measure)).measurements
    if point.medium and air is None:
        but = ", but for its one-way losses" * bool(point.schedule and point.has_one_way_loss)
        found.warnings.append(f"the medium was not emulated{but}: that needs the one-machine lab")
    all_paced = all(isinstance(step, UsesCryptography) for step in point.measure)
    if devices and air is None and not point.protocol.settings and not all_paced:
        found.warnings.append(
            "with plain, real nodes run at their own speed; use pass to slow them"
        )
        devices = {}
    if air is None and not devices:
        return found

    shares = []
    counters = {role: reports[role].counters(steps) for role in devices}
    for index, step in enumerate(steps):
        tally = air[index] if air and index < len(air) else None
        paced = {role: counters[role][step] for role in devices if step in counters[role]}
        # One that runs alongside is in the first one's tally, and its own has what came after
        # both. Trials of the air's first version were judged by that too.
        is_idle = model and point.measure[index].joins
        share, lags = _check_pace(None if is_idle else tally, paced)
        for member, role in enumerate(reports):
            if role in devices:
                busy = paced[role].device_busy if role in paced else 0
                busy += tally.busy[member] if tally else 0
                if record := reports[role].facts(step, MultipartyFacts).record:
                    busy += record.device_ns
                    if record.late_ns > max(record.device_ns / 2, _LONG_NS / 10):
                        lags.append(f"{role} {_TOO_SLOW}")
                found.busy_seconds.setdefault(role, {})[step] = busy / 1e9
        if lags and point.measure[index].traits.timed_figures:
            found.withheld.add(index)
        elif lags:
            found.failures.append(f"measure[{index}]: {_LAGGED}: {'; '.join(lags)}")
        shares.append(0 if index in found.withheld else share)
    if found.withheld:
        places = ", ".join(map(str, sorted(found.withheld)))
        found.warnings.append(f"{_LAGGED} in measure[{places}], so there are no durations")
    if late := [str(index) for index, share in enumerate(shares) if share > _WORTH_A_WARNING]:
        added = f"added up to {max(shares):.0%} to the emulated time"
        found.warnings.append(f"{RAN_LATE} in measure[{', '.join(late)}], and {added}")
    medium = point.medium if air is not None else None
    found.emulation = Emulation(
        medium=medium.model_dump(mode="json", exclude={"surveyed"}) if medium else None,
        devices={role: device.name for role, device in devices.items()},
        air=None if air is None else list(air),
        kept_up=not found.failures,
        host_added=max(shares, default=0),
        model=model,
    )
    return found


def _lags(late: int, frames: int, lateness: int) -> bool:
    return late > frames / 2 and (late >= _MANY_FRAMES or lateness >= _LONG_NS)


def _check_pace(tally: AirTally | None, paced: Mapping[str, Counters]) -> tuple[float, list[str]]:
    """The time that the host added, as a share of the emulated time, and how it lagged."""
    emulated = sum(each.device_busy for each in paced.values()) + (tally.modelled if tally else 0)
    added = sum(each.device_late for each in paced.values()) + (tally.lateness if tally else 0)
    share, failures = added / emulated if emulated else 0, []
    if tally and tally.overflowed:
        failures.append(f"it had no room for {tally.overflowed:,} frames")
    elif tally and _lags(tally.late_frames, tally.timed, tally.lateness):
        failures.append(f"{tally.late_frames:,} of {tally.timed:,} frames came late")
    for role, each in paced.items():
        frames = sum(timing.packets for timing in each.timing.values())
        if _lags(each.device_late_frames, frames, each.device_late):
            failures.append(f"{role} {_TOO_SLOW}")
    return share, failures
