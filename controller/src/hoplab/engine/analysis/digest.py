"""A run as flat rows, by the name of the database view that shows them."""

from collections.abc import Iterator, Mapping
from typing import Any

from hoplab.engine.analysis.summary import labels, look_up
from hoplab.experiment.experiment import Experiment, Point
from hoplab.kinds.measurements import MEASUREMENTS, figures_of
from hoplab.model.problems import describe_params
from hoplab.model.results.proof import TopologyResult
from hoplab.model.results.run import RunResult
from hoplab.model.results.trial import TrialResult
from hoplab.model.results.usage import NodeResult

Row = dict[str, Any]
Rows = dict[str, list[Row]]


def _point(experiment: Experiment, number: int) -> Row:
    return {"point": number, "params": describe_params(experiment.points[number].params)}


def trial_rows(experiment: Experiment, trial: TrialResult, nodes: Mapping[str, str]) -> Rows:
    """`nodes` names the node of each role. Only a trial that succeeded has figures."""
    number = experiment.place_of(trial.index)[0]
    point, head = experiment.points[number], {"trial": trial.index} | _point(experiment, number)
    kept = {"position", "repeat", "status", "error", "started_at", "finished_at"}
    judged = trial.topology.verified or bool(trial.topology.faults)
    itself = trial.model_dump(mode="json", include=kept) | {
        "protocol": point.protocol.type,
        "proven": trial.topology.verified if judged else None,
        "enforcement": trial.topology.enforcement if judged else None,
        "warnings": "; ".join(trial.warnings) or None,
    }
    counted = trial.status == "succeeded"
    roles = [
        {"role": role, "place": place, "node": nodes.get(role)}
        | (_spent(trial.nodes[role]) if counted and role in trial.nodes else {})
        for place, role in enumerate(experiment.nodes)
    ]
    rows: Rows = {
        "trials": [itself],
        "links": [
            {"source": source, "target": target, "state": state}
            for (source, target), state in link_states(point, trial).items()
            if source in experiment.nodes and target in experiment.nodes
        ],
        "roles": roles,
        "figures": list(_figures(point, trial)) if counted else [],
    }
    return {view: [head | row for row in each] for view, each in rows.items()}


def link_states(point: Point, trial: TrialResult | None) -> dict[tuple[str, str], str]:
    """The planned links, and those that should not have been there."""
    found = trial.topology if trial else TopologyResult()
    # Moving nodes start each trial with links of their own.
    pairs = found.links if point.mobility else point.topology.pairs
    states = dict.fromkeys(pairs, "proven" if found.verified else "planned")
    for fault in found.faults:
        if state := {"leak": "leak", "dead_link": "dead"}.get(fault.kind):
            one, other = fault.roles
            states[(other, one) if (other, one) in states else (one, other)] = state
    return states


def _spent(node: NodeResult) -> Row:
    counts = {"signatures_made", "signatures_checked", "rejected"}

    def mean_ms(phase: str) -> float | None:
        times = [found for each in node.timing.values() if (found := getattr(each, phase))]
        count = sum(each.count for each in times)
        return sum(each.mean_ms * each.count for each in times) / count if count else None

    return (node.packets.model_dump(include=counts) if node.packets else {}) | {
        "cpu_seconds": node.cpu_seconds,
        "cpu_scope": node.cpu_scope,
        "joules": node.energy.joules,
        "joules_per_byte": node.energy.joules_per_byte,
        "energy_source": node.energy.source,
        "sign_ms": mean_ms("signing"),
        "verify_ms": mean_ms("verifying"),
    }


def _figures(point: Point, trial: TrialResult) -> Iterator[Row]:
    named = zip(point.measure, labels(point.measure), trial.measurements, strict=True)
    for index, (step, label, result) in enumerate(named):
        found = result.model_dump()
        head = {"repeat": trial.repeat, "measurement": index, "label": label, "type": step.type}
        for figure in figures_of(result).names():
            yield head | {
                "source": result.source,
                "figure": figure,
                "value": look_up(found, figure),
            }
    whole: Row = {"repeat": trial.repeat, "label": "routing", "type": "routing"}
    whole["source"] = "emulated" if trial.emulation else "measured"
    for name, value in trial.routing or ():
        if type(value) in (int, float):
            yield whole | {"figure": f"routing.{name}", "value": value}


def run_rows(experiment: Experiment, run: RunResult) -> Rows:
    numbers = {repr(point.params): number for number, point in enumerate(experiment.points)}
    sources = {
        (experiment.place_of(trial.index)[0], index): result.source
        for trial in run.trials
        for index, result in enumerate(trial.measurements)
    }

    def summary() -> Iterator[Row]:
        for row in run.summary:
            number = numbers[repr(row.params)]
            unit = MEASUREMENTS[row.type].figures.unit_of(row.figure)
            added = row.added.model_dump() if row.added else {}
            yield (
                row.model_dump(exclude={"baseline"})
                | _point(experiment, number)
                | {
                    "source": sources.get((number, row.measurement)),
                    "unit": unit.symbol if unit else "",
                    "added": added.get("mean"),
                    "added_low": added.get("low"),
                    "added_high": added.get("high"),
                }
            )

    comparisons = [row.model_dump() | {"place": n} for n, row in enumerate(run.comparison)]
    return {"summary": list(summary()), "comparisons": comparisons}
