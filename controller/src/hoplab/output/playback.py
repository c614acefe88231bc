"""A finished trial as a scene, with the routes, goodput and round trips that it measured."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from hoplab.engine.plan.layout import StepLayout
from hoplab.engine.plan.schedule import as_planned, tracks_of
from hoplab.experiment.experiment import Experiment, Point
from hoplab.experiment.plan import Plan
from hoplab.model.results.trial import TrialResult
from hoplab.model.schedule import Loss
from hoplab.model.wire.payloads import batch_in
from hoplab.model.wire.results import OF_THE_PACKET_PATH, Batch
from hoplab.output.bundle.contents import Contents
from hoplab.output.scene import Scene, scene_of

_MOST_SAMPLES = 2_000
"""Of one measurement."""


def playback(contents: Contents, trial: TrialResult) -> Scene:
    run, plans = contents.result, contents.plans(trial.index)
    written = Experiment.stored(run.experiment).point_of(trial.index)
    point = _as_it_ran(written, plans)
    if written.mobility and point.schedule:
        tracks = tracks_of(written, list(plans), run.seed, trial.repeat)
        point = point.in_trial(point.topology, point.schedule, tracks)
    batches = [batch_in(each.payload) for _, each in contents.batches(trial.index)]
    is_emulated = bool(trial.emulation and trial.emulation.medium)
    lengths = _lengths(point, batches)
    scene = scene_of(point, list(plans), run.seed, trial.repeat, lengths, is_emulated=is_emulated)
    scene.take_proof(trial.topology)
    places, steps = {role: n for n, role in enumerate(scene.roles)}, StepLayout(len(point.measure))
    paths = {steps.measurements[path.measurement]: path for path in scene.paths}
    for sample in (sample for batch in batches for sample in batch.samples):
        if (path := paths.get(sample.step)) and OF_THE_PACKET_PATH not in sample.detail:
            series = {"received_bps": path.goodput, "rtt_ms": path.rtt_ms}.get(sample.metric, [])
            series.append((path.start + sample.time_s, sample.value))
    for path in scene.paths:
        for series in (path.goodput, path.rtt_ms):
            series[:] = sorted(series, key=lambda each: each[0])[
                :: len(series) // _MOST_SAMPLES + 1
            ]
        zero = path.start - point.measure[path.measurement].delay_seconds
        if point.observes_routes:
            path.routes = [
                (zero + each.at_s, [places[role] for role in each.route if role in places])
                for each in trial.topology.routes
                if each.measurement == path.measurement and places[each.source] == path.ends[0]
            ]
    # A trial whose figures are not to be believed plays nothing.
    return scene if trial.is_believable else replace(scene, paths=[])


def _as_it_ran(point: Point, plans: Mapping[str, Plan]) -> Point:
    if not (schedule := (point := as_planned(point, plans)).schedule):
        return point
    schedule.losses.extend(
        Loss(change.at_ms, change.sender, receiver, change.loss, change.broadcast_loss)
        for receiver, plan in enumerate(plans.values())
        for change in (plan.schedule.losses if plan.schedule else [])
    )
    schedule.losses.sort(key=lambda loss: loss.at_ms)
    return point


def _lengths(point: Point, batches: list[Batch]) -> list[float]:
    """Of each group of measurements, by the nodes' own clocks."""
    firsts = [StepLayout(len(point.measure)).measurements[group[0]] for group in point.groups]
    reports = [report for batch in batches for report in batch.steps]
    lengths = {
        step: min((report.usage.seconds for report in reports if report.step == step), default=0)
        for step in firsts
    }
    ends = (batch.end.schedule for batch in batches if batch.end)
    if followed := next(filter(None, ends), None):
        # Nodes go on moving between the measurements.
        starts = [(step, start) for step, start, _ in followed.steps if step in lengths]
        lengths |= {step: (later - ms) / 1000 for (step, ms), (_, later) in pairwise(starts)}
    return list(lengths.values())
