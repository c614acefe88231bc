"""The results of a trial's measurements, each with its warnings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat

from hoplab.engine.analysis.changing_links import link_figures
from hoplab.engine.analysis.links_in_time import LinksInTime
from hoplab.engine.analysis.metering import above_idle, metered
from hoplab.engine.analysis.reports import NodeReport
from hoplab.engine.analysis.routes import ObservedRoutes
from hoplab.engine.analysis.summary import look_up
from hoplab.engine.analysis.timing import breakdown
from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP, StepLayout
from hoplab.engine.plan.paths import paths_of
from hoplab.experiment.experiment import Point
from hoplab.experiment.profiles import built_in
from hoplab.kinds.measurements import figures_of
from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.interfaces import Traced
from hoplab.kinds.measurements.path import PathModel
from hoplab.kinds.measurements.traffic.figures import FlowFigures
from hoplab.model.device import Device
from hoplab.model.results.packet_path import AirTally
from hoplab.model.results.trial import MeasurementResult
from hoplab.model.statistics import fairness
from hoplab.model.wire.failures import Failure

Reports = Mapping[str, NodeReport]
Measured = tuple[MeasurementResult, list[str]]
_MOST_ERRORS = 4
_NOTICEABLE_STALL = 0.05
_NOTICEABLE_DELAY, _NOTICEABLE_JITTER = 0.02, 0.05


def measured(
    point: Point,
    reports: Reports,
    devices: Mapping[str, Device],
    air: Sequence[AirTally] | None,
    routes: ObservedRoutes | None = None,
) -> Iterator[Measured]:
    """In the experiment's order, up to the first that no node took."""
    steps = StepLayout(len(point.measure)).measurements
    paths = paths_of(point, devices, emulated=air is not None, collides=_has_collisions(air))
    for group in point.groups:
        taken = [n for n in group if any(steps[n] in each.steps for each in reports.values())]
        links = LinksInTime.of(point, group, reports)
        found = [_one(point, n, paths[n], reports, devices, links, routes) for n in taken]
        if found:
            first, members = group[0], [point.measure[n] for n in taken]
            results, warnings = [result for result, _ in found], found[0][1]
            _add_fairness(results)
            warnings += _stalls(reports, steps[first]) if members[0].paths else []
            if air and first < len(air):
                warnings += _of_the_air(point, air[first], members, results, paths[first])
        yield from found
        if len(taken) < len(group):
            return


def _has_collisions(air: Sequence[AirTally] | None) -> bool:
    """The first version of the air had none, and its trials waited accordingly."""
    return all(tally.collisions is not None for tally in air or [])


def causes_first(failures: Mapping[str, Failure]) -> list[str]:
    """A node that failed says why. The others only say that they lost it."""
    knock_on = ("out_of_step", "peer_failed")
    ordered = sorted(failures, key=lambda role: failures[role].kind in knock_on)
    return [f"{role}: {failures[role].message}" for role in ordered]


def errors_in(reports: Reports, step: int) -> list[str]:
    return causes_first({role: f for role, each in reports.items() if (f := each.failure(step))})


def _first_few(errors: list[str]) -> str:
    """In a large group, nearly all have the same to say."""
    more = [f"and {len(errors) - _MOST_ERRORS} more"] * (len(errors) > _MOST_ERRORS)
    return "; ".join([*errors[:_MOST_ERRORS], *more])


def _with_power(emulated: Device | None) -> Device:
    """The WINS node stands in for a device, or for its power figures, where there are none."""
    wins = built_in("wins")
    return emulated.model_copy(update={"power": emulated.power or wins.power}) if emulated else wins


def _one(
    point: Point,
    index: int,
    path: PathModel,
    reports: Reports,
    devices: Mapping[str, Device],
    links: LinksInTime,
    routes: ObservedRoutes | None,
) -> Measured:
    measurement, step = point.measure[index], FIRST_MEASUREMENT_STEP + index

    def fewest_hops(spans: Iterable[tuple[float, float]]) -> Iterable[int | None]:
        (source, to), delay = measurement.paths[0], measurement.delay_seconds
        if not links.schedule:
            return repeat(links.fewest_hops(source, to, 0, 0))
        return (
            links.fewest_hops(source, to, 1000 * (delay + since), 1000 * (delay + until))
            for since, until in spans
        )

    def route(source: str, to: str) -> list[str]:
        return (routes and routes.usual(index, source)) or point.topology.route(source, to) or []

    def joules(report: NodeReport) -> float | None:
        found = metered(report, [step]) if step in report.steps else ""
        return None if isinstance(found, str) else above_idle(found)

    step_data = {
        role: replace(
            report.step_data(step),
            topology=point.topology,
            device=_with_power(devices.get(role)),
            joules=joules(report),
            bit_rate=(point.medium.rate or point.medium.preset.rate) if point.medium else None,
            path=path,
            counts_hops=point.counts_hops,
            fewest_hops=fewest_hops,
        )
        for role, report in reports.items()
    }
    summary, parts = measurement.summarise(step_data), None
    # The parts of a round trip belong to one route.
    if isinstance(measurement, Traced) and not point.has_many_changes:
        [ends] = measurement.paths
        # The cable and a wired host's time count among the ends.
        out, back = (
            [r for r in route(*way) if not point.is_wired(r)] for way in (ends, ends[::-1])
        )
        parts = breakdown(out, back, step_data)
    result = MeasurementResult.model_validate(
        measurement.model_dump(mode="json")
        | summary.figures.flat()
        | {
            "error": _first_few(errors_in(reports, step)) or summary.error,
            "delivered_bytes": summary.delivered_bytes,
            "cost": None,
            "breakdown": parts,
        }
    )
    if not result.error and (of_links := link_figures(point, index, reports, step_data)):
        result.add(of_links)
    return result, list(summary.warnings)


def _add_fairness(results: Sequence[MeasurementResult]) -> None:
    flows = [(each, own) for each in results if isinstance(own := figures_of(each), FlowFigures)]
    rates = [own.throughput_bps for _, own in flows if own.throughput_bps is not None]
    index = fairness(rates) if len(rates) == len(flows) else None
    for result, _ in flows if len(flows) > 1 else []:
        result.add(FlowFigures(fairness=index))


def _stalls(reports: Reports, step: int) -> list[str]:
    taken = {role: report.steps[step] for role, report in reports.items() if step in report.steps}
    stalled = {
        role: each.stalled_seconds
        for role, each in taken.items()
        if each.stalled_seconds > _NOTICEABLE_STALL * each.usage.seconds
    }
    if not stalled:
        return []
    who = ", ".join(stalled) if len(stalled) <= _MOST_ERRORS else f"{len(stalled)} nodes"
    return [f"{who} stalled for up to {max(stalled.values()):.1f} s, which its figures include"]


def _of_the_air(
    point: Point,
    tally: AirTally,
    members: Sequence[Measurement],
    results: Sequence[MeasurementResult],
    path: PathModel,
) -> Iterator[str]:
    if tally.held_back and tally.delivered:
        each = tally.held_back / tally.delivered
        jitter = max((hop.jitter for hop in path.hops), default=0) * 1e9
        has_jitter = any(step.figures.unit_of("jitter_ms") for step in members)
        is_slower = tally.held_back > _NOTICEABLE_DELAY * tally.modelled
        if is_slower or (has_jitter and each > _NOTICEABLE_JITTER * jitter):
            yield (
                f"frames came closer together than the medium's jitter, and keeping their order "
                f"added {each / 1e6:.2g} ms of delay a hop and lowered the jitter. "
                "`reorder: true` in the medium lets them overtake"
            )
    # TCP, daemons and services leave frames of their own.
    only_measured = all(step.datagram_size for step in members) and not (
        point.daemon or point.services
    )
    if (
        tally.unfinished
        and only_measured
        and any(look_up(each.model_extra, "loss") for each in results)
    ):
        left = f"{tally.unfinished:,} frames were" if tally.unfinished > 1 else "a frame was"
        yield f"{left} still under way at the end, and counted as lost"
