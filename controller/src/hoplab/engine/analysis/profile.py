"""A device profile from a run's benchmarks."""

from collections import defaultdict
from statistics import median
from typing import Any

from hoplab.errors import BadInput
from hoplab.kinds.measurements import figures_of
from hoplab.kinds.measurements.benchmark.figures import CryptoFigures
from hoplab.model.problems import quoted
from hoplab.model.results.run import RunResult
from hoplab.model.schemes import SIGNATURES
from hoplab.model.section import fold


def profile_of(run: RunResult, node: str) -> dict[str, Any]:
    """`node` is a node's name or a role. Of several scenarios, the first is taken."""
    wanted = (
        role for role, each in run.nodes.items() if fold(node) in (fold(each.name), fold(role))
    )
    role = next(wanted, None)
    found = [
        figures
        for trial in run.trials
        for result in trial.measurements
        if trial.status == "succeeded"
        and isinstance(figures := figures_of(result), CryptoFigures)
        and figures.node == role
        and role
        and run.nodes_of(trial)[role] == run.nodes[role]
    ]
    if role is None or not found or not (scenario := found[0].scenario):
        raise BadInput(
            f"run {str(run.id)[:8]} has no finished crypto measurement of {quoted(node)}"
        )
    medians: dict[tuple[str, str], list[float]] = defaultdict(list)
    for row in (row for each in found if each.scenario == scenario for row in each.operations):
        if row.ms.median is not None and row.operation != "hash":
            medians[row.scheme, row.operation].append(row.ms.median)
    tables: dict[str, dict[str, dict[str, str]]] = {"signatures": {}, "operations": {}}
    for (scheme, operation), times in medians.items():
        if scheme not in SIGNATURES or operation != "keygen":
            table = tables["signatures" if scheme in SIGNATURES else "operations"]
            table.setdefault(scheme, {})[operation] = _duration(median(times))
    if curve := medians.get(("ecdh-prime256v1", "multiply")):
        # The agent's ECMQV makes its two multiplications one after the other.
        tables["operations"]["ecdh-prime256v1"]["multiply_twice"] = _duration(2 * median(curve))
    snapshot = run.nodes[role]
    return {
        "name": snapshot.name,
        "description": ", ".join(filter(None, map(snapshot.hardware.get, ("model", "cpu")))),
        "source": f"Medians of hoplab run {run.id}: {scenario.load}, "
        f"on {scenario.power}, with "
        f"radios {scenario.radios}. It gives no times for packets.",
        **tables,
    }


def _duration(milliseconds: float) -> str:
    nanoseconds = int(float(f"{milliseconds * 1e6:.3g}"))
    unit, size = next(
        (u, s) for u, s in (("ms", 10**6), ("us", 10**3), ("ns", 1)) if nanoseconds >= s or s == 1
    )
    return f"{nanoseconds / size:g}{unit}"
