"""A run as one tidy table: a row for each sample, or for each figure of each trial."""

import csv
import io
from collections.abc import Iterator, Mapping
from typing import Any

from hoplab.analysis.result import RunResult, TrialResult
from hoplab.analysis.summary import look_up
from hoplab.bundle.contents import Contents
from hoplab.measurements import MEASUREMENTS
from hoplab.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.spec.problems import describe
from hoplab.wire.results import Batch

Row = dict[str, Any]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _head(run: RunResult, trial: TrialResult, measurement: int) -> Row:
    params = {
        f"param_{name}": describe(value) if isinstance(value, Mapping | list) else value
        for name, value in trial.params.items()
    }
    known = trial.measurements[measurement : measurement + 1]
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
    }


def sample_rows(contents: Contents) -> Iterator[Row]:
    for trial in contents.result.trials:
        heads: dict[int, Row] = {}
        for role in contents.result.nodes:
            for signed in contents.batches[trial.index].get(role, []):
                for sample in Batch.model_validate_json(signed.payload).samples:
                    if (index := sample.step - FIRST_MEASUREMENT_STEP) not in heads:
                        heads[index] = _head(contents.result, trial, index)
                    own = sample.model_dump(exclude={"step", "detail"})
                    row = heads[index] | {"role": role} | own
                    yield row | {
                        key: value for key, value in sample.detail.items() if key not in row
                    }


def figure_rows(contents: Contents) -> Iterator[Row]:
    for trial in contents.result.trials:
        for index, measurement in enumerate(trial.measurements):
            head, found = _head(contents.result, trial, index), measurement.model_dump()
            for figure in MEASUREMENTS[measurement.type].figures:
                yield head | {"figure": figure, "value": look_up(found, figure)}


def _columns(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row)) or ["run"]


def as_csv(rows: list[Row]) -> bytes:
    def inert(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        risky = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
        return f"'{value}" if risky else value

    written = io.StringIO()
    writer = csv.DictWriter(written, _columns(rows))
    writer.writeheader()
    writer.writerows({key: inert(value) for key, value in row.items()} for row in rows)
    return written.getvalue().encode()


def as_parquet(rows: list[Row]) -> bytes:
    import pyarrow
    import pyarrow.parquet

    def column(key: str) -> list[Any]:
        values = [row.get(key) for row in rows]
        mixed = len({type(value) for value in values if value is not None}) > 1
        return [None if value is None else describe(value) for value in values] if mixed else values

    written = io.BytesIO()
    table = pyarrow.table({key: column(key) for key in _columns(rows)})
    pyarrow.parquet.write_table(table, written)
    return written.getvalue()
