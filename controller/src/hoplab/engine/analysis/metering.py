"""Energy from a node's meter, less its idle draw."""

from collections.abc import Iterable, Sequence

from hoplab.engine.analysis.reports import NodeReport
from hoplab.model.results.usage import Metered

_LEAST_READINGS = 10


def metered(report: NodeReport, steps: Iterable[int]) -> Metered | str:
    """Or why there is no figure."""
    around = report.surroundings
    draws = [report.steps[step].draw for step in steps if step in report.steps]
    if not around or not (meter := around.meter) or not (idle := around.idle) or not all(draws):
        return "the meter was not read"
    if error := next((draw.error for draw in (idle, *draws) if draw and draw.error), None):
        return error
    if idle.joules is None or idle.seconds <= 0:
        return "the idle draw was not measured"
    seconds = sum(draw.seconds for draw in draws if draw)
    return Metered(
        covers=meter.detail,
        seconds=seconds,
        gross_joules=sum(draw.joules or 0 for draw in draws if draw),
        idle_watts=idle.joules / idle.seconds,
        idle_seconds=idle.seconds,
        resolution_joules=meter.resolution_joules * len(draws) + meter.resolution_watts * seconds,
        interval_seconds=meter.interval_s,
    )


def above_idle(found: Metered) -> float:
    return found.gross_joules - found.idle_watts * found.seconds


def meter_warnings(report: NodeReport, steps: Sequence[int]) -> list[str]:
    """Each goes on from the node's name."""
    if isinstance(whole := metered(report, steps), str):
        return [f"has no energy figure: {whole}"]
    least = _LEAST_READINGS * whole.interval_seconds
    draws = [report.steps[step].draw for step in steps if step in report.steps]
    found = []
    if any(draw and draw.seconds < least for draw in draws):
        found.append(f"has a meter too slow for this trial; measure for {least:g} s or more")
    if whole.idle_seconds < 2 * whole.interval_seconds:
        found.append("rested for under two readings of its meter; raise energy.idle")
    if above_idle(whole) <= whole.resolution_joules:
        found.append("drew no more above idle than its meter can tell")
    return found
