"""Runs as one tidy table: a row for each sample, or for each figure of each trial."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import IO, Any

from hoplab.engine.analysis.flat import figures_of_measurement, figures_of_trial
from hoplab.experiment.experiment import Experiment
from hoplab.model.problems import describe
from hoplab.model.results.run import RunResult
from hoplab.model.results.trial import TrialResult
from hoplab.output.bundle.contents import Contents
from hoplab.output.bundle.samples import every_sample

Row = dict[str, Any]
Rows = Callable[[], Iterator[Row]]
_ROW_GROUP = 50_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _head(run: RunResult, trial: TrialResult, measurement: int | None) -> Row:
    params = {
        f"param_{name}": describe(value) if isinstance(value, Mapping | list) else value
        for name, value in trial.params.items()
    }
    known = [] if measurement is None else trial.measurements[measurement : measurement + 1]
    name = (known[0].model_extra or {}).get("name") if known else None
    return {
        "run": str(run.id),
        "name": run.name,
        "trial": trial.index,
        "repeat": trial.repeat,
        "status": trial.status,
        "protocol": trial.protocol["type"],
        **params,
        "measurement": measurement,
        "type": known[0].type if known else None,
        "source": known[0].source if known else None,
        **({"measurement_name": name} if name else {}),
        **({"by_hand": True} if trial.by_hand else {}),
        **({"tags": " ".join(run.tags)} if run.tags else {}),
    }


def sample_rows(contents: Contents) -> Iterator[Row]:
    heads: dict[tuple[int, int], Row] = {}
    for trial, role, index, sample in every_sample(contents):
        if (trial.index, index) not in heads:
            heads[trial.index, index] = _head(contents.result, trial, index)
        row = {**heads[trial.index, index], "role": role, **sample}
        del row["step"], row["detail"]
        for key, value in sample["detail"].items():
            row.setdefault(key, value)
        yield row


def figure_rows(contents: Contents) -> Iterator[Row]:
    experiment = Experiment.stored(contents.result.experiment)
    for trial in contents.result.trials:
        steps = experiment.point_of(trial.index).measure
        for index, (step, result) in enumerate(zip(steps, trial.measurements, strict=False)):
            head = _head(contents.result, trial, index)
            for figure, value in figures_of_measurement(step, result).items():
                yield head | {"figure": figure, "value": value, "role": None}
        head = _head(contents.result, trial, None)
        for role, figure, value in figures_of_trial(trial):
            yield head | {"figure": figure, "value": value, "role": role}


def joined_rows(
    rows_of: Callable[[Contents], Iterator[Row]], runs: Iterable[Contents]
) -> Iterator[Row]:
    return chain.from_iterable(map(rows_of, runs))


def _columns(rows: Rows) -> dict[str, set[type]]:
    """With the types of their values. This is a pass of its own, so that no row need be kept."""
    columns: dict[str, set[type]] = {}
    shapes = dict.fromkeys((tuple(row), tuple(map(type, row.values()))) for row in rows())
    for keys, types in shapes:
        for key, kind in zip(keys, types, strict=True):
            columns.setdefault(key, set()).update({kind} - {type(None)})
    return columns or {"run": set()}


def write_csv(rows: Rows, out: IO[bytes]) -> None:
    columns = _columns(rows)
    texts = [place for place, types in enumerate(columns.values()) if str in types]

    def cells(row: Row) -> list[Any]:
        values = list(map(row.get, columns))
        for place in texts:
            # A spreadsheet would run text that starts like a formula.
            if isinstance(value := values[place], str) and value.startswith(_FORMULA_STARTS):
                values[place] = f"'{value}"
        return values

    written = io.TextIOWrapper(out, "utf-8", newline="")
    writer = csv.writer(written)
    writer.writerow([f"'{key}" if key.startswith(_FORMULA_STARTS) else key for key in columns])
    writer.writerows(map(cells, rows()))
    written.detach()


def write_parquet(rows: Rows, out: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    columns, remaining = _columns(rows), rows()

    def column(key: str, group: list[Row]) -> list[Any]:
        values = [row.get(key) for row in group]
        mixed = len(columns[key]) > 1
        return [None if value is None else describe(value) for value in values] if mixed else values

    def kind(types: set[type]) -> Any:
        example = "" if len(types) > 1 else next(iter(types), type(None))()
        return pyarrow.scalar(example).type

    schema = pyarrow.schema({key: kind(types) for key, types in columns.items()})
    with pyarrow.parquet.ParquetWriter(out, schema) as writer:
        while group := list(islice(remaining, _ROW_GROUP)):
            writer.write_table(pyarrow.table({k: column(k, group) for k in columns}, schema))
