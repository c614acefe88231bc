"""How a node was during a trial, and what of that would spoil its figures."""

from hoplab.engine.analysis.reports import NodeReport
from hoplab.model.results.environment import NodeConditions
from hoplab.model.wire.sensed import Conditions

# A Raspberry Pi's bits. Sixteen places higher, each stays set until the next boot.
_UNDER_VOLTAGE, _SLOWED = 0b0001, 0b1110
HOT_CELSIUS = 80
LOW_BATTERY_PERCENT = 20
_CLOCK_OFF_MS = 1000
_CLOCK_STEP_SECONDS = 0.1
# With these drivers, powersave is the usual governor and does raise the clock.
_SELF_SCALING = ("intel_pstate", "amd-pstate-epp")


def _flagged(before: Conditions, after: Conditions, bits: int) -> bool | None:
    if (first := before.throttle_flags) is None or (last := after.throttle_flags) is None:
        return None
    return bool((first | last | (last & ~first) >> 16) & bits)


def _throttled(before: Conditions, after: Conditions) -> bool | None:
    if before.throttle_count is None or after.throttle_count is None:
        return _flagged(before, after, _SLOWED)
    return after.throttle_count > before.throttle_count


def conditions_of(report: NodeReport) -> NodeConditions | None:
    if not (around := report.surroundings):
        return None
    before, after, clock = around.before, around.after, report.plan.clock
    return NodeConditions(
        throttled=_throttled(before, after),
        under_voltage=_flagged(before, after, _UNDER_VOLTAGE),
        temperature_c=max(filter(None, (before.temperature_c, after.temperature_c)), default=None),
        governor=after.governor,
        power_source=None
        if after.on_battery is None
        else "battery"
        if after.on_battery
        else "mains",
        battery_percent=after.battery_percent,
        clock_offset_ms=clock.offset_ms if clock else None,
        clock_within_ms=clock.within_ms if clock else None,
    )


def condition_warnings(report: NodeReport) -> list[str]:
    """Each goes on from the node's name. They hold no figures, so that trials share them."""
    if not (found := conditions_of(report)) or not (around := report.surroundings):
        return []
    before, after = around.before, around.after
    slow = found.governor == "powersave" and after.scaling_driver not in _SELF_SCALING
    low = found.battery_percent is not None and found.battery_percent < LOW_BATTERY_PERCENT
    offset = abs(found.clock_offset_ms or 0) - (found.clock_within_ms or 0)
    stepped = abs(after.clock_s - before.clock_s) > _CLOCK_STEP_SECONDS
    happened = {
        "was throttled": found.throttled,
        "had too low a supply voltage": found.under_voltage,
        f"was at {HOT_CELSIUS} °C or more": (found.temperature_c or 0) >= HOT_CELSIUS,
        "is held at its lowest clock by the powersave governor": slow,
        "changed its CPU governor": before.governor != after.governor,
        "was plugged in or unplugged": before.on_battery != after.on_battery,
        f"has under {LOW_BATTERY_PERCENT}% of battery, and may save power": low
        and after.on_battery,
        "has a clock over a second off the controller's": offset > _CLOCK_OFF_MS,
        "had its clock set, or slept": stepped,
    }
    return [what for what, it_did in happened.items() if it_did]
