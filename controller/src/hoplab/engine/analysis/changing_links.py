"""A measurement's figures and warnings under a schedule of link changes."""

from collections.abc import Mapping

from hoplab.engine.analysis.reports import NodeReport
from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.experiment.experiment import Point
from hoplab.kinds.measurements.changing_links import ChangingLinkFigures, Interruptible
from hoplab.kinds.measurements.data import StepData
from hoplab.model.results.proof import SampledProof
from hoplab.model.statistics import distribution

_SLOW_MS = 150
_WELL_HEARD = 0.8


def link_figures(
    point: Point, index: int, reports: Mapping[str, NodeReport], step_data: Mapping[str, StepData]
) -> ChangingLinkFigures | None:
    step = point.measure[index]
    if not (point.schedule and point.has_many_changes and isinstance(step, Interruptible)):
        return None
    [(source, to)] = step.paths
    began_ms = spans_of(reports[source]).get(next(g[0] for g in point.groups if index in g))
    if began_ms is None or not (course := step.course(step_data)):
        return None
    since = began_ms[0] + 1000 * (step.delay_seconds + course.began)
    splits = point.schedule.splits(source, to, since, since + 1000 * course.seconds)
    lengths = [1000 * seconds for seconds in course.outages]
    return ChangingLinkFigures(
        route_share=max(1 - sum(splits) / 1000 / course.seconds, 0),
        delivery_ratio=course.delivery_ratio,
        outages=len(lengths),
        outage_ms=distribution(lengths) if lengths else None,
        no_route_ms=distribution(splits) if splits else None,
    )


def schedule_warnings(
    point: Point, proof: SampledProof | None, reports: Mapping[str, NodeReport]
) -> list[str]:
    if not proof:
        return []
    warnings = []
    if proof.in_force_after_ms > _SLOW_MS:
        warnings.append(f"a node made a change of its links {proof.in_force_after_ms:.0f} ms late")
    if (proof.apart_ms or 0) > _SLOW_MS:
        warnings.append(f"the nodes followed the changes up to {proof.apart_ms:.0f} ms apart")
    if proof.heard < _WELL_HEARD * proof.expected:
        share = f"{proof.heard:,} of {proof.expected:,}"
        warnings.append(f"only {share} probes of the proof crossed links that were up")
    ended = max(end for report in reports.values() for _, end in spans_of(report).values()) / 1000
    if point.mobility and point.moving_seconds < min(ended, point.mobility.ends_at):
        still = f"the nodes stood still after {point.moving_seconds:g} s"
        warnings.append(f"{still}, and measuring took {ended:.0f} s. Raise mobility.duration")
    return warnings


def spans_of(report: NodeReport) -> dict[int, tuple[int, int]]:
    """By measurement: its start and its end on this node, in the schedule's time."""
    followed = report.end.schedule if report.end else None
    steps = followed.steps if followed else []
    return {step - FIRST_MEASUREMENT_STEP: (began, ended) for step, began, ended in steps}
