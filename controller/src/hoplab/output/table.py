"""A tidy table of any length, a block of rows at a time, as CSV, Parquet or a data frame."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

import pyarrow
import pyarrow.compute
import pyarrow.parquet

from hoplab.model.problems import describe

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]
Array = Any
"""Of PyArrow, which has no type annotations."""
Types = dict[str, set[type]]
_ROW_GROUP = 50_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ARROW_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}


class Coded(NamedTuple):
    """A column of any values. Each row has the place of its own."""

    values: Sequence[Any]
    places: Array


class Block(Protocol):
    def __len__(self) -> int: ...

    def examples(self) -> Iterable[Row]:
        """Rows that show each column, in the order of its first use, and each type in it."""

    def columns(self) -> Mapping[str, Coded | Array]:
        """An array holds numbers."""


Table = Callable[[], Iterator[Block]]
"""For a file it is read twice: first for its columns, so that no block need be kept."""


class _Rows:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def examples(self) -> Iterable[Row]:
        return {(*row, *map(type, row.values())): row for row in self._rows}.values()

    def columns(self) -> dict[str, Coded]:
        places = pyarrow.array(range(len(self)))
        keys = {key for row in self.examples() for key in row}
        return {key: Coded([row.get(key) for row in self._rows], places) for key in keys}


def blocks_of(rows: Iterator[Row]) -> Iterator[Block]:
    while some := list(islice(rows, _ROW_GROUP)):
        yield _Rows(some)


def _types(examples: Iterable[Iterable[Row]]) -> Types:
    types: Types = {}
    for row in chain.from_iterable(examples):
        for key, value in row.items():
            types.setdefault(key, set()).update([] if value is None else [type(value)])
    return types


def _filled(own: Mapping[str, Any], rows: int, keys: Iterable[str]) -> dict[str, Coded | Array]:
    nothing = Coded([None], pyarrow.repeat(0, rows))
    return {key: own.get(key, nothing) for key in keys}


def _coded(column: Coded | Array) -> Coded:
    if isinstance(column, Coded):
        return column
    return Coded(column.to_pylist(), pyarrow.array(range(len(column))))


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    # A spreadsheet would run text that starts like a formula.
    text = f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    csv.writer(line := io.StringIO()).writerow([text, ""])
    return line.getvalue().removesuffix(",\r\n")


def _cells(column: Coded | Array) -> Array:
    """Numbers come out as Python writes them."""
    compute = pyarrow.compute
    if isinstance(column, Coded):
        texts = {value: _cell(value) for value in {v for v in column.values if type(v) is str}}
        cells = [texts[v] if type(v) is str else _cell(v) for v in column.values]
        return pyarrow.array(cells, "string").take(column.places)
    cells = column.cast("string")
    if pyarrow.types.is_floating(column.type):
        size, whole = compute.abs(column), compute.equal(compute.trunc(column), column)
        cells = compute.binary_join_element_wise(cells, compute.if_else(whole, ".0", ""), "")
        # Arrow begins to use exponents at other sizes.
        tiny = compute.and_(compute.less(size, 1e-4), compute.not_equal(size, 0))
        rare = compute.or_(tiny, compute.greater_equal(size, 1e10)).fill_null(False)
        if rare.true_count:
            own = pyarrow.array(map(str, column.filter(rare).to_pylist()), "string")
            cells = compute.replace_with_mask(cells, rare, own)
    return cells.fill_null("")


def write_csv(table: Table, out: IO[bytes]) -> None:
    keys = list(_types(block.examples() for block in table())) or ["run"]
    out.write(f"{','.join(map(_cell, keys))}\r\n".encode())
    for block in table():
        cells = map(_cells, _filled(block.columns(), len(block), keys).values())
        lines = pyarrow.compute.binary_join_element_wise(*cells, ",")
        together = pyarrow.ListArray.from_arrays([0, len(lines)], lines)
        out.write(pyarrow.compute.binary_join(together, "\r\n")[0].as_buffer())
        out.write(b"\r\n")


def _typed(column: Coded | Array, types: set[type]) -> Array:
    """A column of several types becomes text."""
    if len(types) > 1:
        values, places = _coded(column)
        texts = [None if value is None else describe(value) for value in values]
        return pyarrow.array(texts, "string").take(places)
    if isinstance(column, Coded):
        return pyarrow.array(column.values, _arrow_type(types)).take(column.places)
    return column if types else pyarrow.nulls(len(column))


def _arrow_type(types: set[type]) -> str:
    return "string" if len(types) > 1 else _ARROW_TYPES[next(iter(types))] if types else "null"


def write_parquet(table: Table, out: IO[bytes]) -> None:
    types = _types(block.examples() for block in table()) or {"run": set()}
    schema = pyarrow.schema({key: _arrow_type(own) for key, own in types.items()})
    with pyarrow.parquet.ParquetWriter(out, schema) as writer:
        group, length = [], 0
        for block in table():
            filled = _filled(block.columns(), len(block), types)
            columns = [_typed(each, types[key]) for key, each in filled.items()]
            group.append(pyarrow.record_batch(columns, schema=schema))
            if (length := length + len(block)) >= _ROW_GROUP:
                writer.write_table(pyarrow.Table.from_batches(group))
                group, length = [], 0
        if group:
            writer.write_table(pyarrow.Table.from_batches(group))


def as_frame(table: Table) -> "pandas.DataFrame":
    """Here a column of several types keeps them."""
    import pandas

    read = [(list(block.examples()), block.columns(), len(block)) for block in table()]
    types = _types(examples for examples, _, _ in read)
    blocks = [_filled(columns, rows, types) for _, columns, rows in read]

    def series(key: str) -> Any:
        if len(types[key]) < 2:
            parts = [_typed(block[key], types[key]) for block in blocks]
            return pyarrow.chunked_array(parts).to_pandas()
        coded = (_coded(block[key]) for block in blocks)
        return [values[place] for values, places in coded for place in places.to_pylist()]

    return pandas.DataFrame({key: series(key) for key in types})
