"""How a measurement declares its figures: as a model whose fields have units.

    class RttFigures(Figures):
        loss: Annotated[float | None, SHARE, InTable("Lost")] = None

Every number with a unit is a figure. `expect` can name it, and exports, views and the reference
list it. One that is `InTable` also gets a column, an interval and a plot.
"""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Any, Self, TypeVar, get_args, get_origin

from pydantic.fields import FieldInfo

from hoplab.model.results.base import Result
from hoplab.model.tables import TextTable

_ANY_KEY = "*"


@dataclass(frozen=True)
class Unit:
    symbol: str
    at_most: float | None = None
    """No value is above this, so no interval is either."""


MS, SECONDS, BPS, BYTES, MJ = map(Unit, ("ms", "s", "bit/s", "B", "mJ"))
NUMBER = Unit("")
"""A count, a score, or a number whose unit only the user knows."""
SHARE = Unit("share", at_most=1.0)
INDEX = Unit("", at_most=1.0)


def readable(symbol: str) -> tuple[str, float]:
    """The unit in which people read it, and the factor that leads there."""
    return {"bit/s": ("Mbit/s", 1e-6), "share": ("%", 100.0)}.get(symbol, (symbol, 1.0))


@dataclass(frozen=True)
class Column:
    """A figure as tables and plots show it."""

    title: str
    unit: str
    """After `scale`, and with the statistic if there is one."""
    path: tuple[str, ...]
    """Keys that lead to the figure in the measurement's result."""
    scale: float = 1
    headline: bool = False
    """The terminal prints its interval."""
    needs_title: bool = False
    """The measurement's type and the unit do not say what it is."""

    @property
    def figure(self) -> str:
        return ".".join(self.path)


@dataclass(frozen=True)
class InTable:
    """Gives a field a column. The first column decides when `until` stops."""

    title: str
    statistic: str | None = None
    """Which one, if the field is a `Distribution`."""
    headline: bool = False
    unit: str | None = None
    """With `scale`, in place of the field's own."""
    scale: float = 1
    only_if_known: bool = False
    """The column is left out while every result has null."""

    def column(self, name: str, unit: Unit) -> Column:
        shown, scale = (self.unit, self.scale) if self.unit else readable(unit.symbol)
        if self.statistic:
            shown, path = f"{self.statistic} {shown}", [name, self.statistic]
        else:
            path = [name]
        return Column(self.title, shown, tuple(path), scale, self.headline, self.only_if_known)


@dataclass(frozen=True)
class WhatRan:
    """Marks a field that names a tool or an algorithm. The terminal and the methods state it."""

    if_unknown: str
    """Stands in where an earlier release did not record it."""


@dataclass(frozen=True)
class Occasional:
    """Marks a figure that few experiments have. Exports and views leave it out for the others."""


Mark = TypeVar("Mark")


def _marks(field: FieldInfo, kind: type[Mark]) -> list[Mark]:
    return [mark for mark in field.metadata if isinstance(mark, kind)]


def nested_figures(annotation: Any) -> tuple[tuple[str, ...], "type[Figures] | None"]:
    """The figures that a field holds, and the keys that lead from the field to them."""
    if get_origin(annotation) is UnionType:
        return nested_figures(get_args(annotation)[0])
    if get_origin(annotation) is dict:
        return (_ANY_KEY,), nested_figures(get_args(annotation)[1])[1]
    is_figures = get_origin(annotation) is None and issubclass(annotation, Figures)
    return (), annotation if is_figures else None


class Figures(Result):
    """A result holds only the fields that were set. What could not be measured is set to None."""

    @classmethod
    def declared(cls) -> dict[str, FieldInfo]:
        """A class's own fields come before those that it inherits."""
        names = (name for each in cls.__mro__ for name in inspect.get_annotations(each))
        return {name: cls.model_fields[name] for name in names if name in cls.model_fields}

    @classmethod
    @cache
    def units(cls, outer: Unit | None = None) -> dict[tuple[str, ...], Unit]:
        """By each figure's path, in which `*` stands for any key."""
        found: dict[tuple[str, ...], Unit] = {}
        for name, field in cls.declared().items():
            unit = next(iter(_marks(field, Unit)), outer)
            keys, inner = nested_figures(field.annotation)
            if inner:
                found |= {(name, *keys, *path): u for path, u in inner.units(unit).items()}
            elif unit:
                found[name,] = unit
        return found

    @classmethod
    def unit_of(cls, figure: str) -> Unit | None:
        """None if there is no such figure."""
        parts = figure.split(".")
        for path, unit in cls.units().items():
            pairs = zip(path, parts, strict=False)
            if len(path) == len(parts) and all(key in (part, _ANY_KEY) for key, part in pairs):
                return unit
        return None

    @classmethod
    def fixed_names(cls) -> list[str]:
        """Of the figures that every result has."""
        return [".".join(path) for path in cls.units() if _ANY_KEY not in path]

    def names(self) -> list[str]:
        """Of all its figures, also where they are null."""
        keyed = [path for path in self.units() if _ANY_KEY in path]
        absent = {name for name, field in self.declared().items() if _marks(field, Occasional)}
        absent -= self.model_fields_set
        return [name for name in self.fixed_names() if name.partition(".")[0] not in absent] + [
            ".".join([name, key, *path[2:]])
            for name in dict.fromkeys(path[0] for path in keyed)
            for key in getattr(self, name) or {}
            for path in keyed
            if path[0] == name
        ]

    @classmethod
    def columns(cls, results: Sequence[Self]) -> tuple[Column, ...]:
        """For a table that shows these results together."""
        return tuple(
            mark.column(name, _marks(field, Unit)[0])
            for name, field in cls.declared().items()
            for mark in _marks(field, InTable)
            if not mark.only_if_known or any(getattr(each, name) is not None for each in results)
        )

    @property
    def has_columns(self) -> bool:
        """If false, its own tables take the place of its columns in the terminal."""
        return True

    def tables(self, name: str, title: str) -> Iterator[TextTable]:
        """Of what does not fit in columns. `name` starts each table's file name."""
        yield from ()

    def what_ran(self) -> dict[str, str]:
        return {
            name: getattr(self, name) or mark.if_unknown
            for name, field in type(self).model_fields.items()
            for mark in _marks(field, WhatRan)
        }

    def flat(self) -> dict[str, Any]:
        """As the measurement's result holds it, beside the settings."""
        return self.model_dump(include=self.model_fields_set)


class Distribution(Figures):
    """Of a measurement's samples, in the unit of the field that holds it."""

    min: float | None
    median: float | None
    mean: float | None
    p99: float | None
    """Interpolated linearly."""
    max: float | None
    stdev: float | None
    """Of a sample, so with n - 1."""
