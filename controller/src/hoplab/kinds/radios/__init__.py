"""The radios of real nodes."""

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
from hoplab.model.section import Section, fold, one_of
from hoplab.model.topology import Pair

RADIOS = ("existing", "ibss", "802.11s", "bluetooth")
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
