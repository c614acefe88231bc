"""One run or several, as cases that can share a table or a plot."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from hoplab.errors import BadInput
from hoplab.experiment.differences import differences, in_words, written_settings
from hoplab.model.results.run import RunResult
from hoplab.output.cases import RUN, Case, RunCases

MOST_RUNS = 24
_MOST_KEYS = 2


def check_joinable(runs: Sequence[RunResult]) -> None:
    if not 1 <= len(runs) <= MOST_RUNS:
        raise BadInput(f"give 1 to {MOST_RUNS} runs, not {len(runs)}")
    if len({run.id for run in runs}) < len(runs):
        raise BadInput("a run is given twice")


def run_labels(runs: Sequence[RunResult], sources: Sequence[str]) -> list[str]:
    """By the first of these that tells them all apart."""
    differing = differences([written_settings(source) for source in sources])
    shared = set.intersection(*(set(run.tags) for run in runs))

    def by_keys(_: RunResult, place: int) -> str:
        own = differing[place]
        return in_words({k: v or "default" for k, v in own.items()}) * (len(own) <= _MOST_KEYS)

    ways: list[Callable[[RunResult, int], str]] = [
        lambda run, _: run.name,
        lambda run, _: " ".join(tag for tag in run.tags if tag not in shared),
        by_keys,
        lambda run, _: f"{run.created_at.astimezone():%Y-%m-%d}",
        lambda run, _: f"run {str(run.id)[:8]}",
    ]
    for way in ways:
        labels = [way(run, place) for place, run in enumerate(runs)]
        if all(labels) and len(set(labels)) == len(runs):
            return labels
    return [str(run.id) for run in runs]


class JoinedCases:
    """Repetitions of different runs are never averaged together."""

    def __init__(self, runs: Sequence[RunResult], sources: Sequence[str]) -> None:
        check_joinable(runs)
        self.each, self.labels = [RunCases(run) for run in runs], run_labels(runs, sources)
        self.by_type: dict[str, list[Case]] = defaultdict(list)
        self.of_trials: list[Case] = []
        for sweep, label in zip(self.each, self.labels, strict=True):
            own = {RUN: label} if runs[1:] else {}
            for kind, cases in sweep.by_type.items():
                self.by_type[kind] += [replace(c, factors=own | c.factors) for c in cases]
            self.of_trials += [replace(c, factors=own | c.factors) for c in sweep.of_trials]
