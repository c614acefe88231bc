"""A run's figures as tables: a row for each trial, and the columns that each measurement names."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import JustifyMethod
from rich.table import Table

from hoplab.engine.analysis.summary import look_up
from hoplab.kinds.measurements import columns_of, figures_of
from hoplab.model.problems import describe
from hoplab.model.results.trial import MeasurementResult, TrialResult
from hoplab.model.tables import number
from hoplab.output.remarks import settled_params
from hoplab.output.terminal.console import status, table, text

Row = dict[tuple[object, str, str], str]
"""By column: what tells it from others of its title, the title, and the unit."""
MOST_SIDE_BY_SIDE = 4
"""Of a trial's measurements of one type. More get a row each."""


def labelled(trials: Sequence[TrialResult], rows: Sequence[Row | None]) -> Table:
    """The rows, led by what sets each trial apart. None leaves a trial out."""
    settled = settled_params(trials)
    repeats = any(trial.repeat for trial in trials)
    troubled = any(trial.status != "succeeded" for trial in trials)
    numbered = len({trial.index for trial in trials}) > 1 or troubled
    columns = list(dict.fromkeys(column for row in rows for column in row or {}))
    grid = table(*["trial"] * numbered, *settled, *["repeat"] * repeats)
    for _, title, unit in columns:
        side: JustifyMethod = "left" if title == "measurement" else "right"
        grid.add_column(text(title) + "\n" + unit if unit else text(title), justify=side)
    if troubled:
        grid.add_column("status")

    def param(name: str, value: Any) -> str:
        if isinstance(value, Mapping):
            value = {key: item for key, item in value.items() if key not in settled[name]}
        return describe(value)

    for trial, row in zip(trials, rows, strict=True):
        if row is None:
            continue
        grid.add_row(
            *[str(trial.index)] * numbered,
            *(text(param(name, value)) for name, value in trial.params.items()),
            *[str(trial.repeat)] * repeats,
            *(text(row.get(column, "-")) for column in columns),
            *[status(trial.status)] * troubled,
        )
    return grid


def has_many_alike(trials: Sequence[TrialResult]) -> bool:
    counts = Counter((trial.index, each.type) for trial in trials for each in trial.measurements)
    return max(counts.values(), default=0) > MOST_SIDE_BY_SIDE


def figure_tables(trials: Sequence[TrialResult], *, only_cost: bool = False) -> Iterator[Table]:
    """Invalid trials show no figures."""
    believed = [t.measurements if t.is_believable else [] for t in trials]
    if any(believed):
        rows = [] if only_cost else [_figures(each) for each in believed]
        if any(rows):
            yield _one_by_one(trials) if has_many_alike(trials) else labelled(trials, rows)
        yield labelled(
            trials, _without_zeros([_cost(t) if t.is_believable else {} for t in trials])
        )


def _without_zeros(rows: Sequence[Row]) -> list[Row]:
    used = {column for row in rows for column, cell in row.items() if cell not in ("0", "-")}
    return [{column: cell for column, cell in row.items() if column in used} for row in rows]


def _one_by_one(trials: Sequence[TrialResult]) -> Table:
    owners, rows = [], list[Row]()
    for trial in (trial for trial in trials if trial.is_believable):
        for index, each in enumerate(trial.measurements):
            own = each.model_extra or {}
            ends = " to ".join(filter(None, map(own.get, ("from", "to"))))
            owners.append(trial)
            name = f"[{index}] {own.get('name') or ends or each.type}"
            rows.append({(0, "measurement", ""): name} | _figures([each]))
    return labelled(owners, rows)


def _figures(measurements: Sequence[MeasurementResult]) -> Row:
    row: Row = {}
    for index, measurement in enumerate(measurements):
        if not (measurement.error or figures_of(measurement).has_columns):
            continue
        repeated = sum(other.type == measurement.type for other in measurements) > 1
        for column in columns_of([measurement]):
            value = look_up(measurement.model_extra, column.figure)
            name = (measurement.model_extra or {}).get("name")
            title = f"{column.title} [{name or index}]" if name or repeated else column.title
            figure = None if value is None or measurement.error else value * column.scale
            row[index, title, column.unit] = number(figure)
    return row


def _cost(trial: TrialResult) -> Row:
    costs = [m.cost for m in trial.measurements if m.cost]
    packets = [node.packets for node in trial.nodes.values() if node.packets]
    if trial.status != "succeeded":
        return {}
    each = [cost.joules for cost in costs]
    joules = None if None in each else sum(filter(None, each))
    per_byte = trial.energy.joules_per_byte if trial.energy else None
    return {
        (0, "Signed", "packets"): f"{sum(counts.signed for counts in packets):,}",
        (0, "Verified", "packets"): f"{sum(counts.verified for counts in packets):,}",
        (0, "Rejected", "packets"): f"{sum(counts.rejected for counts in packets):,}",
        (0, "Dropped", "packets"): f"{sum(counts.dropped for counts in packets):,}",
        (0, "CPU", "s"): number(sum(cost.cpu_seconds for cost in costs)),
        (0, "Energy", "J"): number(joules),
        (0, "Energy", "J/MB"): number(per_byte and per_byte * 1e6),
    }
