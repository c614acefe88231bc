"""The radios of real nodes, and where routes come from."""

import re
import unicodedata
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    WithJsonSchema,
    model_validator,
)

from hoplab.model.problems import quoted
from hoplab.model.programs import Arguments, Environment, Port, Program
from hoplab.model.section import Section, fold, one_of, rarely
from hoplab.model.topology import Pair
from hoplab.model.units import DURATION, Nanoseconds, written

RADIOS = ("existing", "ibss", "802.11s", "bluetooth")
ROUTINGS = ("static", "babeld", "program")
_OTHER_NAMES = {"ad hoc": "ibss", "ad-hoc": "ibss", "adhoc": "ibss", "mesh": "802.11s"}
_CHANNELS = (*range(1, 15), *range(36, 65, 4), *range(100, 145, 4), *range(149, 178, 4))
_DEFAULT_CHANNEL = 6
_MOST_DBM = 30


def _usual_name(value: Any) -> Any:
    return _OTHER_NAMES.get(fold(str(value)), value)


def _channel(number: int) -> int:
    if number not in _CHANNELS:
        raise ValueError(f"there is no channel {number}. Use 1 to 14, or 36, 40 and so on to 177.")
    return number


def _dbm(value: object) -> int:
    match = re.fullmatch(r"\+?([0-9]{1,2})\s*dbm", fold(unicodedata.normalize("NFKC", str(value))))
    if not match or int(match[1]) > _MOST_DBM:
        raise ValueError(f"expected whole dBm from 0dBm to {_MOST_DBM}dBm, not {quoted(value)}.")
    return int(match[1])


Dbm = Annotated[
    int,
    BeforeValidator(_dbm),
    PlainSerializer(lambda dbm: f"{dbm}dBm"),
    WithJsonSchema({"type": "string", "examples": ["10dBm"]}),
]


class Radio(Section):
    """What real nodes do with their radios. Virtual nodes have none."""

    type: Annotated[str, one_of(*RADIOS, what="radio"), BeforeValidator(_usual_name)] = "existing"
    """existing: the network that the nodes are in. ibss: ad hoc. 802.11s: mesh. bluetooth: PAN."""
    channel: Annotated[int, AfterValidator(_channel)] | None = None
    """Left out: 6. An existing network is checked against it."""
    tx_power: Dbm | None = None
    """Left out: the driver's."""
    bluetooth: list[Pair] = []
    """Links that use Bluetooth, while the rest use Wi-Fi."""

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        given = [
            k for k in ("channel", "tx_power", "bluetooth") if getattr(self, k) not in (None, [])
        ]
        if self.type == "bluetooth" and given:
            raise ValueError(f"with type bluetooth, no link uses Wi-Fi. Remove {given[0]}.")
        return self

    @property
    def has_own_cell(self) -> bool:
        return self.type in ("ibss", "802.11s")

    @property
    def megahertz(self) -> int | None:
        if not (channel := self.channel or (self.has_own_cell and _DEFAULT_CHANNEL)):
            return None
        return 2484 if channel == 14 else (2407 if channel < 14 else 5000) + 5 * channel

    def is_bluetooth(self, one: str, other: str) -> bool:
        listed = [one, other] in self.bluetooth or [other, one] in self.bluetooth
        return listed or self.type == "bluetooth"


class Routing(Section):
    """Where routes come from. Each trial starts a daemon anew, and times it."""

    type: Annotated[str, one_of(*ROUTINGS, what="routing")] = "static"
    """static: shortest paths. program: your own daemon."""
    hello: Annotated[Nanoseconds, DURATION.within("100ms", "1min")] = written("4s")
    """babeld's hello interval. Any daemon has 30 s and 30 of these to find its routes."""
    run: Arguments | None = rarely(None)
    """Your daemon and its arguments. It stays in the foreground, and sets the kernel's routes."""
    env: Environment = rarely({})
    """More environment variables for it."""
    port: Port | None = rarely(None)
    """The UDP port on which it speaks, so that the filter can keep strangers from it."""

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        if self.type == "program" and not (self.run and self.port):
            raise ValueError("your own daemon needs the keys run and port.")
        if self.type != "program" and (self.run or self.env or self.port):
            raise ValueError("run, env and port are for your own daemon. Add type: program.")
        return self

    @property
    def program(self) -> Program | None:
        return Program.model_construct(run=self.run, env=self.env) if self.run else None
