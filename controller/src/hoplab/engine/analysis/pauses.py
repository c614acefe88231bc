"""Warnings for a run whose trials were not all measured in one go, or on the same nodes."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from statistics import fmean

from hoplab.engine.analysis.intervals import unpaired_difference
from hoplab.engine.analysis.summary import RunFigures, labels
from hoplab.engine.schedule.reasons import listed
from hoplab.model.problems import describe_params
from hoplab.model.results.run import RunResult, Swap
from hoplab.model.results.trial import TrialResult
from hoplab.model.tables import number

_LONG_WAIT = timedelta(minutes=2)
Parts = dict[tuple[int, int], int]
"""By point and repetition: how many pauses came before that trial."""


def pause_warnings(run: RunResult) -> list[str]:
    counted = [trial for trial in run.trials if trial.status == "succeeded"]
    if len({trial.attempt for trial in counted}) < 2:
        return []
    figures, pauses = RunFigures.of(run), _pauses(run, counted)
    parts = {figures.experiment.place_of(t.index): bisect_right(pauses, t.attempt) for t in counted}
    return [*_mixtures(run, counted), *_split_pairs(figures, parts), *_shifts(figures, parts)]


def _matters(swap: Swap) -> bool:
    """Virtual nodes of one machine are all alike."""
    before, after = swap.before, swap.after
    is_alike = (before.hardware, before.versions) == (after.hardware, after.versions)
    return not (before.virtual and after.virtual and is_alike)


def _pauses(run: RunResult, counted: list[TrialResult]) -> list[int]:
    """The first attempt after each resumption, swap or long wait."""
    pauses = {each.attempt for each in run.resumptions}
    pauses |= {swap.attempt for swap in run.swaps if _matters(swap)}
    for one, following in pairwise(sorted(counted, key=lambda trial: trial.started_at)):
        idle = following.started_at - (one.finished_at or one.started_at)
        if following.attempt != one.attempt and idle > _LONG_WAIT:
            pauses.add(following.attempt)
    return sorted(pauses)


def _mixtures(run: RunResult, counted: list[TrialResult]) -> Iterator[str]:
    first, last = min(t.attempt for t in counted), max(t.attempt for t in counted)
    if roles := listed(s.role for s in run.swaps if _matters(s) and first < s.attempt <= last):
        yield f"the node of role {roles} changed during the run, and its figures mix both"
    if len(versions := sorted({trial.analysis for trial in counted})) > 1:
        yield (
            f"its trials were judged by the analyses {' and '.join(map(str, versions))}, whose "
            "formulas and defaults differ. Replay the run for figures of one kind"
        )


def _split_pairs(figures: RunFigures, parts: Parts) -> Iterator[str]:
    baselines = figures.experiment.baselines
    pairs = [
        (part, parts[baselines[point], repeat])
        for (point, repeat), part in parts.items()
        if (baselines.get(point), repeat) in parts
    ]
    if split := sum(one != other for one, other in pairs):
        yield (
            f"in {split} of {len(pairs)} pairs with the baseline, a pause or swap lies between the "
            "two trials, so what a point adds also holds whatever changed meanwhile"
        )


def _shifts(figures: RunFigures, parts: Parts) -> Iterator[str]:
    """Each measurement's first figure, before each pause against after it."""
    compared = []
    for place, point in enumerate(figures.experiment.points):
        if not (own := {part for (at, _), part in parts.items() if at == place}):
            continue
        for index, label in enumerate(labels(point.measure)):
            for column in figures.columns((place, index))[:1]:
                series = figures.series(place, index, column.figure)
                name = "; ".join(filter(None, [describe_params(point.params), label]))
                for pause in sorted(own)[1:]:
                    before = [v for repeat, v in series.items() if parts[place, repeat] < pause]
                    after = [v for repeat, v in series.items() if parts[place, repeat] >= pause]
                    if len(before) > 1 < len(after):
                        compared.append((f"{name} {column.figure}", before, after))
    moved = {}
    for name, before, after in compared:
        change = unpaired_difference(after, before, tests=len(compared))
        if (change.low or 0) > 0 or (change.high or 0) < 0:
            moved[name] = f"{name} from {number(fmean(before))} to {number(fmean(after))}"
    if moved:
        yield (
            "figures moved across a pause or swap, so their intervals mix two conditions: "
            + listed(moved.values(), "; ")
        )
