"""What the probes of a time line say about each change. One node sent them all, so no clocks are
compared."""

from bisect import bisect_left
from collections.abc import Sequence

from hoplab.model.wire.results import Sample

IN_A_ROW = 3
_RECENT = 20


def first_affected(
    probes: Sequence[Sample], at_s: float, not_before: int, round_trip_s: float
) -> int:
    """The place of the first probe that belongs to a change at `at_s`.

    That is the first one that was in flight then and got lost, or else the first one sent after it.
    `round_trip_s` serves if no reply has shown how long a probe is in flight.
    """
    after = bisect_left(probes, at_s, key=lambda probe: probe.time_s)
    recent = [probe.value for probe in probes[not_before:after] if probe.value is not None]
    in_flight_s = max(recent[-_RECENT:]) / 1000 if recent else round_trip_s
    in_flight = bisect_left(probes, at_s - in_flight_s, key=lambda probe: probe.time_s)
    lost = (n for n in range(max(in_flight, not_before), after) if probes[n].value is None)
    return next(lost, after)


def recovery_ms(probes: Sequence[Sample], in_force_s: float) -> float | None:
    """For how long probes were lost, until three in a row came back with the change in force."""
    for index, probe in enumerate(probes):
        answered = sum(each.value is not None for each in probes[index : index + IN_A_ROW])
        if probe.time_s >= in_force_s and answered == IN_A_ROW:
            lost = [place for place in range(index) if probes[place].value is None]
            return (probes[lost[-1] + 1].time_s - probes[lost[0]].time_s) * 1000 if lost else 0.0
    return None
