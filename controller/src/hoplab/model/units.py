"""Shares, and quantities that are held as a whole number of their smallest unit."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from hoplab.model.problems import quoted, suggest

_NUMBER = r"(?:[0-9][0-9_]{0,24}(?:\.[0-9]{0,12})?|\.[0-9]{1,12})(?:[eE][+-]?[0-9]{1,2})?"
_QUANTITY = re.compile(rf"\+?({_NUMBER})\s*([^\d\s.,].*)?")

SECOND = 10**9


@dataclass(frozen=True)
class Dimension:
    example: str
    smallest: str
    units: dict[str, int]
    """As they are written back, smallest first."""
    aliases: dict[str, int]

    def parse(self, value: object) -> int:
        text = unicodedata.normalize("NFKC", str(value)).strip()
        match = _QUANTITY.fullmatch(text) if isinstance(value, str | int) else None
        if not match:
            hint = " Use a point for decimals, and nothing for thousands." if "," in text else ""
            raise ValueError(f"expected a value such as {self.example}, not {quoted(value)}.{hint}")
        amount = Fraction(match[1].replace("_", "")) * self._factor(match[2] or "", text)
        if amount.denominator != 1:
            raise ValueError(f"{quoted(text)} is not a whole number of {self.smallest}.")
        return int(amount)

    def _factor(self, unit: str, text: str) -> int:
        known = {name.casefold(): factor for name, factor in (self.units | self.aliases).items()}
        # MBps is bytes and Mbps is bits, so letter case cannot be ignored in that one spelling.
        if (factor := known.get(unit.casefold())) and not unit.endswith("Bps"):
            return factor
        if not unit:
            raise ValueError(f"{quoted(text)} needs a unit, as in {self.example}.")
        raise ValueError(f"unknown unit {quoted(unit)}. {suggest(unit, self.units, 'Units here')}")

    def format(self, amount: int) -> str:
        fitting = [(unit, size) for unit, size in self.units.items() if amount % size == 0]
        unit, size = fitting[-1] if amount else fitting[0]
        return f"{amount // size}{unit}"

    def within(self, least: str, most: str) -> BeforeValidator:
        low, high = self.parse(least), self.parse(most)

        def check(value: object) -> int:
            if not low <= (amount := self.parse(value)) <= high:
                raise ValueError(f"{quoted(value)} is out of range. Use {least} to {most}.")
            return amount

        check.__doc__ = f"{least} to {most}"
        return BeforeValidator(check)


def _spellings(names: str, factor: int) -> dict[str, int]:
    return dict.fromkeys(names.split(), factor)


DURATION = Dimension(
    "200ms or 5s",
    "nanoseconds",
    {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND},
    _spellings("µs usec microsecond microseconds", 10**3)
    | _spellings("msec millisecond milliseconds", 10**6)
    | _spellings("sec secs second seconds", SECOND)
    | _spellings("m mins minute minutes", 60 * SECOND)
    | _spellings("hr hour hours", 3600 * SECOND)
    | _spellings("d day days", 24 * 3600 * SECOND)
    | _spellings("w week weeks", 7 * 24 * 3600 * SECOND),
)
RATE = Dimension(
    "64kbit/s",
    "bits per second",
    {"bit/s": 1, "kbit/s": 10**3, "Mbit/s": 10**6, "Gbit/s": 10**9},
    {
        prefix + name: 1000**power
        for power, prefix in enumerate(["", "k", "M", "G"])
        for name in ("bps", "bit", "bits/s", "bit/sec", "bits/sec")
    },
)
SIZE = Dimension(
    "64 or 1MB",
    "bytes",
    {"B": 1, "kB": 10**3, "KiB": 2**10, "MB": 10**6, "MiB": 2**20, "GB": 10**9, "GiB": 2**30},
    {"": 1} | _spellings("byte bytes", 1),
)

POWER = Dimension("360mW", "microwatts", {"uW": 1, "mW": 10**3, "W": 10**6}, _spellings("µW", 1))


def _schema(dimension: Dimension, *types: str) -> WithJsonSchema:
    schema: dict[str, Any] = {"type": [*types], "pattern": rf"^{_NUMBER}\s*[^0-9]*$"}
    return WithJsonSchema(schema | {"examples": dimension.example.split(" or ")})


# A field adds its range, which also parses: Annotated[Nanoseconds, DURATION.within("1s", "1h")].
Nanoseconds = Annotated[int, PlainSerializer(DURATION.format), _schema(DURATION, "string")]
BitsPerSecond = Annotated[int, PlainSerializer(RATE.format), _schema(RATE, "string")]
Microwatts = Annotated[int, PlainSerializer(POWER.format), _schema(POWER, "string")]
ByteCount = Annotated[int, _schema(SIZE, "integer", "string")]


def share(value: object) -> float:
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if not (
        match := re.fullmatch(rf"({_NUMBER}|[0-9]\.[0-9]{{1,24}}(?:e-[0-9]{{1,2}})?)\s*(%?)", text)
    ):
        raise ValueError(f"expected a share such as 0.2 or 20%, not {quoted(value)}.")
    if (part := Fraction(match[1].replace("_", "")) / (100 if match[2] else 1)) > 1:
        raise ValueError(f"{quoted(value)} is more than all. Use 0 to 1, or a percentage with %.")
    return float(part)


Share = Annotated[
    float,
    BeforeValidator(share),
    WithJsonSchema({"type": ["number", "string"], "minimum": 0, "maximum": 1, "pattern": "%$"}),
]


def written(default: str) -> Any:
    """A field's default, as a user would write it."""
    return Field(default)


def _in_metres(value: object) -> object:
    """`100 m` and `1.5km` stand for numbers."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("\u2212", "-")
    if not (match := re.fullmatch(r"([+-]?[0-9.][0-9._eE+-]*)\s*(k?m|met(?:re|er)s?)?", text)):
        raise ValueError(f"expected metres, as in 80 or 1.5km, not {quoted(value)}.")
    return f"{match[1]}e3" if match[2] == "km" else match[1]


FARTHEST = 10**8
_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})
Coordinate = Annotated[
    float, Field(ge=-FARTHEST, le=FARTHEST), BeforeValidator(_in_metres), _NUMBER_OR_TEXT
]
Metres = Annotated[float, Field(gt=0, le=FARTHEST), BeforeValidator(_in_metres), _NUMBER_OR_TEXT]
