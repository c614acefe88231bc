"""Tables of what a measurement found beyond its columns: operations, energy by node, refusals."""

from collections.abc import Iterator, Mapping
from typing import Any

from hoplab.model.results.trial import MeasurementResult
from hoplab.model.tables import TextTable, number, scaled


def operation_name(row: Mapping[str, Any]) -> str:
    return f"hash {row['size']:,} B" if row["operation"] == "hash" else str(row["operation"])


def detail_tables(result: MeasurementResult, name: str, title: str) -> Iterator[TextTable]:
    found = result.model_extra or {}
    if operations := found.get("operations"):
        rows = [
            [
                row["scheme"],
                operation_name(row),
                *(number(row["ms"][key]) for key in ("min", "median", "mean", "p99")),
                "-" if row["drift"] is None else f"{row['drift']:+.0%}",
                str(row["failures"]),
                number(row["energy_mj"]),
            ]
            for row in operations
        ]
        titles = [
            "scheme",
            "operation",
            "min ms",
            "median ms",
            "mean ms",
            "p99 ms",
            "drift",
            "failed",
            "mJ",
        ]
        scenario = "{load}, on {power}, radios {radios}".format_map(found["scenario"])
        note = "Drift is from the first third's median to the last's. Energy needs a meter."
        yield TextTable(f"{name}-operations", f"{title}: {scenario}", titles, 2, rows, notes=[note])
    if ratios := found.get("ratios"):
        rows = [[r["scheme"], r["against"], number(r["inner"]), number(r["outer"])] for r in ratios]
        note = "Inner: verifying to signing. Outer: signing, to signing with the shortest key."
        yield TextTable(
            f"{name}-ratios",
            f"{title}: ratios",
            ["scheme", "shortest", "inner", "outer"],
            2,
            rows,
            notes=[note],
        )
    if by_role := found.get("energy_by_role"):
        rows = [
            [role, scaled(e["computing_mj"], 1), scaled(e["radio_mj"], 1)]
            for role, e in by_role.items()
        ]
        apart = ", ".join(
            f"{what.replace('_', ' ')} {number(mj)}" for what, mj in found["apart_mj"].items()
        )
        refusals = " ".join(f"{role} refused: {why}." for role, why in found["refused"].items())
        titles = ["node", "computing mJ", "radio mJ"]
        yield TextTable(
            f"{name}-energy",
            f"{title}: modelled energy",
            titles,
            1,
            rows,
            refusals,
            [f"Not counted, in mJ: {apart}."],
        )
    if found.get("advantage") is not None:
        rows = [[role, str(step)] for role, step in found["holds"].items()]
        party = found["break_off"]["party"]
        gain = f"By breaking off, {party} gained {found['advantage']} of at most 1 step."
        yield TextTable(
            f"{name}-break-off",
            f"{title}: broken off",
            ["party", "holds a contract until step"],
            1,
            rows,
            gain,
        )
