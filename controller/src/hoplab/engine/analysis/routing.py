"""What a routing daemon achieved in a trial, and what that cost."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from hoplab.engine.analysis.reports import NodeReport
from hoplab.engine.analysis.routes import ObservedRoutes, uses_in
from hoplab.engine.analysis.summary import look_up
from hoplab.engine.plan.layout import StepLayout
from hoplab.experiment.experiment import Point
from hoplab.model.results.environment import RoutingResult
from hoplab.model.results.trial import MeasurementResult
from hoplab.model.wire.proof import PathFacts

Reports = Mapping[str, NodeReport]
_MOSTLY = 0.95


def routing_result(
    point: Point,
    reports: Reports,
    measurements: Sequence[MeasurementResult],
    routes: ObservedRoutes | None,
    *,
    has_air: bool,
) -> tuple[RoutingResult | None, list[str]]:
    """With warnings."""
    warnings = ["only the first of the routes' changes are listed"] * bool(
        routes and routes.is_cut_short
    )
    if not (daemon := point.daemon):
        return None, warnings
    _, step = StepLayout(len(point.measure)).proofs["before"]
    reports = {role: report for role, report in reports.items() if not point.is_wired(role)}
    facts = {role: report.facts(step, PathFacts) for role, report in reports.items()}
    times = {role: each.converged_ms for role, each in facts.items()}
    is_observed = all(each.observed for each in facts.values())
    result = RoutingResult(
        type=daemon.type,
        converged_ms=None if None in times.values() else max(t or 0 for t in times.values()),
        since="links_up" if all(each.since_links_up for each in facts.values()) else "daemon_start",
        by_role=times,
        under_medium=is_observed and has_air and point.converges_in_air,
        stretch=routes and routes.stretch,
        route_changes=routes and routes.changes,
    )
    _add_traffic(result, measurements)
    if not daemon.shows_routes:
        result.converged_ms, result.by_role = None, dict.fromkeys(times)
        result.reasons.append("a daemon of layer 2 shows neither its routes nor its messages")
    elif not is_observed:
        result.reasons.append("a node did not report its routes. It may have an earlier agent")
    else:
        if daemon.kind.on_demand:
            result.converged_ms, result.by_role = None, dict.fromkeys(times)
            result.reasons.append(f"{daemon.title} finds routes on demand, and does not converge")
        else:
            warnings += _add_convergence(result, point, facts)
        warnings += _add_overhead(result, point, reports) if measurements else []
        if measurements and not routes:
            result.reasons.append("the routes were not all reported, or changed too often")
    return result, warnings


def _add_convergence(
    result: RoutingResult, point: Point, facts: Mapping[str, PathFacts]
) -> list[str]:
    assert point.daemon
    times = sorted(ms for each in facts.values() for ms in each.found_ms)
    missing = sum(each.not_found for each in facts.values())
    if not (wanted := len(times) + missing):
        return []
    result.routes_found = len(times) / wanted
    if (most := math.ceil(_MOSTLY * wanted)) <= len(times):
        result.mostly_converged_ms = times[most - 1]
    if not missing:
        return []
    lacked = f"{point.daemon.title} had not found {missing:,} of {wanted:,} routes"
    result.reasons.append(f"{lacked} when the measurements began")
    # A user's daemon may mean to find only some.
    if point.daemon.program:
        return []
    worst = max(facts, key=lambda role: facts[role].not_found)
    left = "only the time to 95% is given" if most <= len(times) else "no time to converge is given"
    return [f"{lacked}, so {left}. {worst} lacked the most"]


def _add_overhead(result: RoutingResult, point: Point, reports: Reports) -> list[str]:
    assert point.daemon
    steps = StepLayout(len(point.measure)).measurements
    periods = [uses_in(reports, steps[group[0]]) for group in point.groups]
    uses = [use for period in periods for use in (period or {}).values()]
    if None in periods or any(use.missed for use in uses):
        result.reasons.append("a node could not count all that its daemon sent")
        return []
    result.control_packets = sum(use.control_packets for use in uses)
    result.control_bytes = sum(use.control_bytes for use in uses)
    if seconds := sum(use.seconds for use in uses) / len(reports):
        result.control_bps = 8 * result.control_bytes / seconds
    has_others = any(point.programs_on(role)[1:] for role in reports)
    is_unsure = point.daemon.program and not point.daemon.port and has_others
    return ["without routing.port, other programs' UDP counts as control packets"] * bool(is_unsure)


def _add_traffic(result: RoutingResult, measurements: Sequence[MeasurementResult]) -> None:
    def figures(*names: str) -> Iterator[list[float]]:
        for each in (each for each in measurements if not each.error):
            values = [look_up(each.model_extra, name) for name in names]
            if None not in values:
                yield [value or 0 for value in values]

    def weighted(pairs: list[list[float]]) -> float | None:
        total = sum(weight for weight, _ in pairs)
        return sum(weight * value for weight, value in pairs) / total if total else None

    lost = weighted(list(figures("sent", "loss")))
    result.delivery_ratio = None if lost is None else 1 - lost
    result.rtt_ms = weighted(list(figures("received", "rtt_ms.mean")))
    firsts = [first for [first] in figures("first_reply_ms")]
    result.first_reply_ms = fmean(firsts) if firsts else None
