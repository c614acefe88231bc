"""One run against another: which figures moved, and what differed around them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hoplab.engine.analysis import circumstances
from hoplab.engine.analysis.intervals import estimate, unpaired_difference
from hoplab.engine.analysis.summary import RunFigures, labels
from hoplab.experiment.experiment import Experiment
from hoplab.model.problems import describe_params
from hoplab.model.results.figures import Unit
from hoplab.model.results.run import RunResult
from hoplab.model.results.summary import Comparison, Difference, RunComparison
from hoplab.model.results.versions import AIR_CHANGES

_MOST_DIFFERENCES = 200
_JOULES = "cost.joules"
_AIR = "air.version"


def compare_runs(reference: RunResult, run: RunResult) -> RunComparison:
    theirs, ours = RunFigures.of(reference), RunFigures.of(run)
    pairs = _pairs(theirs, ours)
    before, after = (
        _circumstances(reference, [p[0] for p in pairs]),
        _circumstances(run, [p[1] for p in pairs]),
    )
    if before.get(_AIR) in (None, "1") or after.get(_AIR) in (None, "1"):
        # Only one of the two has any.
        before, after = (
            {k: v for k, v in each.items() if not k.startswith("air.parameters")}
            for each in (before, after)
        )
    differences = [
        Difference(what=what, reference=before.get(what), value=after.get(what))
        for what in before | after
        if before.get(what) != after.get(what)
    ]
    sources = _energy_source(reference), _energy_source(run)
    return RunComparison(
        comparison=[row for pair in pairs for row in _compare_point(theirs, ours, *pair, sources)],
        differences=differences[:_MOST_DIFFERENCES],
    )


def _energy_source(run: RunResult) -> str:
    costs = (m.cost for trial in run.trials for m in trial.measurements)
    return ", ".join(sorted({cost.energy_source for cost in costs if cost})) or "model"


def _pairs(theirs: RunFigures, ours: RunFigures) -> list[tuple[int, int]]:
    """Points with the same values of the sweep, or the only two."""
    old, new = (
        {repr(sorted(p.params.items())): number for number, p in enumerate(f.experiment.points)}
        for f in (theirs, ours)
    )
    if len(old) == len(new) == 1:
        return [(0, 0)]
    return [(old[params], number) for params, number in new.items() if params in old]


def _compare_point(
    theirs: RunFigures, ours: RunFigures, old: int, new: int, sources: tuple[str, str]
) -> Iterator[Comparison]:
    point = ours.experiment.points[new]
    names = labels(point.measure)
    steps = zip(theirs.experiment.points[old].measure, point.measure, strict=False)
    for index, (earlier, step) in enumerate(steps):
        figures = [column.figure for column in ours.columns((new, index))] + [_JOULES] * (
            set(sources) != {"model"}
        )
        for figure in figures if earlier.type == step.type else []:
            before = list(theirs.series(old, index, figure).values())
            after = list(ours.series(new, index, figure).values())
            unit = step.figures.unit_of(figure) or Unit("J")
            now, change = ours.level(after, unit), unpaired_difference(after, before)
            moved = (
                None
                if change.low is None or change.high is None
                else change.low > 0 or change.high < 0
            )
            note = None
            if figure == _JOULES and sources[0] != sources[1]:
                moved, note = None, f"Energy from {' and from '.join(sources)} cannot be compared."
            parts = (describe_params(point.params), f"{names[index]} {figure}")
            yield Comparison(
                figure="; ".join(filter(None, parts)),
                unit=unit.symbol.removeprefix("share"),
                reference=estimate(before).mean,
                value=now.mean,
                low=now.low,
                high=now.high,
                verdict=None if moved is None else "moved" if moved else "agrees",
                change=None if note else change,
                note=note,
            )


def _air(run: RunResult, points: list[int]) -> dict[str, Any]:
    experiment = Experiment.stored(run.experiment)
    by_point = {experiment.place_of(t.index)[0]: t.emulation for t in run.trials if t.emulation}
    emulations = [each for number in points if (each := by_point.get(number)) and each.air_version]
    if not emulations:
        return {}
    parameters = [each.model.parameters if each.model else {} for each in emulations]
    return {"version": emulations[0].air_version, "parameters": parameters}


def air_notes(differences: Sequence[Difference]) -> Iterator[str]:
    """What the air's model changed between two runs."""
    for each in differences:
        if each.what == _AIR and each.reference and each.value:
            older, newer = sorted(map(int, (each.reference, each.value)))
            for version in range(older + 1, newer + 1):
                news = AIR_CHANGES.get(version, "its figures may differ")
                yield f"The runs had different models of the air. Since version {version}, {news}."


def surroundings(run: RunResult) -> dict[str, str]:
    """Its versions, nodes and tools, and its first point."""
    return _circumstances(run, [0])


def _circumstances(run: RunResult, points: list[int]) -> dict[str, str]:
    facts = {
        "controller": run.controller_version,
        "analysis": run.analysis,
        "air": _air(run, points),
        "ran": circumstances.of_run(run),
        "nodes": {role: node.model_dump(mode="json") for role, node in run.nodes.items()},
        "devices": run.experiment.get("devices", {}),
        "points": [run.experiment["points"][number] for number in points],
    }
    return dict(_flattened("", facts))


def _flattened(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flattened(f"{path}.{key}".removeprefix("."), inner)
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        for index, inner in enumerate(value):
            yield from _flattened(f"{path}[{index}]", inner)
    else:
        yield path, str(value)
