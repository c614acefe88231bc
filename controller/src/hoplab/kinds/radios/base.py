"""What the controller needs to know about a radio."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    WithJsonSchema,
)

from hoplab.model.problems import quoted
from hoplab.model.section import Section, fold, one_of
from hoplab.model.topology import Pair
from hoplab.model.wire.abilities import Ability
from hoplab.model.wire.messages import Ready

_CHANNELS = (*range(1, 15), *range(36, 65, 4), *range(100, 145, 4), *range(149, 178, 4))
_MOST_DBM = 30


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


class RadioKeys(Section):
    type: str
    channel: Annotated[int, AfterValidator(_channel)] | None = None
    """The Wi-Fi channel. Default: 6. An existing network must already be on the given one."""
    width: Annotated[str, one_of("noht", "ht20", "ht40", what="width")] | None = None
    """Of an ad hoc cell or a mesh. Default: noht, which holds most radios to 54 Mbit/s."""
    tx_power: Dbm | None = None
    """The transmit power, as in 10dBm. Default: the driver's."""
    bluetooth: list[Pair] = []
    """Links that use Bluetooth, while the rest use Wi-Fi."""


class Band(NamedTuple):
    """A part of the spectrum, from `low` up to, but without, `high` megahertz."""

    low: int
    high: int


@dataclass(frozen=True)
class Driver:
    """The code in the agent that sets a radio up. The agent's registry has the same name."""

    name: str
    settings: Any
    """The type of what a plan tells it."""
    unused: Any
    """What a plan tells it at a node that does not use it."""
    own_interface: bool
    """It uses the node's `--interface`, and so is the radio of nodes that have no link."""
    band: Band
    """All that it may occupy."""
    band_title: str
    mtu: int | None = None
    """If it cannot carry what the node's interface can."""


@dataclass(frozen=True)
class RadioUse:
    """The links of one point that use one kind of radio."""

    kind: "RadioKind"
    keys: RadioKeys
    pairs: list[tuple[str, str]]
    roles: list[str]
    """In the experiment's order."""


class RadioKind(ABC):
    """A value of `radio.type`."""

    name: ClassVar[str]
    other_names: ClassVar[tuple[str, ...]] = ()
    title: ClassVar[str]
    """For reports."""
    label: ClassVar[str]
    """For the console's list of what a node can do."""
    driver: ClassVar[Driver]
    ability: ClassVar[Ability]
    """Only real nodes need it."""
    own_network: ClassVar[bool] = True
    """Nodes form a network for the trial, which takes time and needs privileges."""

    def check(self, keys: RadioKeys) -> None:
        """Raises ValueError for keys that do not fit it."""
        return

    def needs(self, keys: RadioKeys) -> set[Ability]:
        return {self.ability}

    def megahertz(self, keys: RadioKeys) -> int | None:
        """The centre of its channel, if it keeps to one that is known."""
        return None

    def addresses(self, use: RadioUse, nodes: Mapping[str, Ready]) -> dict[tuple[str, str], str]:
        """By role and neighbour: the role's hardware address, if it differs from link to link."""
        return {}

    def band(self, keys: RadioKeys) -> Band:
        """What it occupies. Runs whose bands overlap in one room take turns."""
        return self.driver.band

    @abstractmethod
    def settings(self, use: RadioUse, nodes: Mapping[str, Ready], run: str) -> Mapping[str, Any]:
        """By role: what its driver is told."""
