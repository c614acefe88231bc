"""The emulated radio channel of virtual nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from hoplab.model.path_loss import PathLoss
from hoplab.model.phy import DSSS, ERP_OFDM, HT, Phy
from hoplab.model.problems import quoted
from hoplab.model.section import Role, Section, Text, fold, one_of, rarely
from hoplab.model.topology import Pair
from hoplab.model.units import DURATION, RATE, BitsPerSecond, Metres, Nanoseconds, Share


@dataclass(frozen=True)
class Preset:
    """Microseconds. An attempt takes wait, up to `window` slots, preamble, the bytes, and ack."""

    rate: int | None = None
    wait: int = 0
    slot: int = 0
    window: int = 0
    preamble: int = 0
    overhead_bytes: int = 0
    ack: int = 0
    retries: int = 0
    phy: Phy | None = None
    """If set, stations contend as in 802.11. Otherwise they take turns, and never collide."""


PRESETS = {
    "ideal": Preset(),
    # IEEE 802.11-2020: DIFS, slot, CWmin, PLCP; MAC, LLC and FCS; SIFS and an ACK at a basic rate.
    "802.11b": Preset(11_000_000, 50, 20, 31, 192, 36, 10 + 248, 6, DSSS),
    "802.11g": Preset(54_000_000, 28, 9, 15, 26, 36, 10 + 34, 6, ERP_OFDM),
    # MCS 7 on 20 MHz at 2.4 GHz, best effort, without aggregation.
    "802.11n": Preset(65_000_000, 37, 9, 15, 42, 38, 10 + 34, 6, HT),
    # Basic rate with DH5 packets, after one slot of waiting; L2CAP and BNEP headers.
    "bluetooth": Preset(723_200, wait=625, overhead_bytes=7, retries=15),
    # Großschädl, Szekely and Tillich count 256 bits of overhead for each message.
    "wins": Preset(100_000, overhead_bytes=32),
}
# Wang, Ramamurthy and Zou's two channels.
_BURSTS = {"low": {"good": "17.3ms", "bad": "1.5ms"}, "high": {"good": "2.7ms", "bad": "3.7ms"}}

StateDuration = Annotated[Nanoseconds, DURATION.within("100us", "1h")]
Delay = Annotated[Nanoseconds, DURATION.within("0s", "10s")]


class Burst(Section):
    """A channel with two states. Frames that start in the bad one are lost."""

    good: StateDuration
    """The state's mean duration."""
    bad: StateDuration
    """The state's mean duration."""


def _named_burst(value: Any) -> Any:
    if isinstance(value, str) and fold(value) not in _BURSTS:
        raise ValueError(
            f"unknown burst {quoted(value)}. Use low, high or {{good: 9ms, bad: 1ms}}."
        )
    return _BURSTS[fold(value)] if isinstance(value, str) else value


def _reach(value: Any) -> Any:
    spellings = {"room": "room", "neighbours": "neighbours", "neighbors": "neighbours"}
    if value is not None and fold(str(value)) not in spellings:
        raise ValueError(f"unknown reach {quoted(value)}. Use room or neighbours.")
    return value and spellings[fold(value)]


class Quality(Section):
    rate: Annotated[BitsPerSecond, RATE.within("1kbit/s", "100Gbit/s")] | None = None
    """The bit rate on the air."""
    delay: Delay | None = None
    """Added to each hop."""
    jitter: Delay | None = None
    """The delay varies evenly by this much either way."""
    loss: Share | None = None
    """The probability that an attempt to send a frame fails."""
    burst: Annotated[
        Burst | None, BeforeValidator(_named_burst, json_schema_input_type=Burst | str | None)
    ] = None
    """low, high, or the mean durations of the good and the bad state."""

    def over(self, base: "Quality") -> "Quality":
        own = {
            key: value for key in Quality.model_fields if (value := getattr(self, key)) is not None
        }
        return base.model_copy(update=own)


class LinkQuality(Quality):
    """One link's own values. Give `between`, or `from` and `to`."""

    between: Pair | None = rarely(None)
    """The two roles, for both directions."""
    source: Role | None = Field(None, alias="from", exclude_if=lambda role: not role)
    """The sender, for one direction."""
    to: Role | None = rarely(None)
    """The receiver."""

    @model_validator(mode="after")
    def _names_its_ends(self) -> Self:
        given = [end is not None for end in (self.between, self.source, self.to)]
        if given not in ([True, False, False], [False, True, True]):
            raise ValueError("give `between` for both directions, or `from` and `to` for one.")
        if self.source and self.source == self.to:
            raise ValueError("`from` and `to` are the same role.")
        return self

    @property
    def directions(self) -> list[tuple[str, str]]:
        """Each as sender and receiver."""
        one, other = self.between or (self.source or "", self.to or "")
        return [(one, other), (other, one)] if self.between else [(one, other)]


class Medium(Quality):
    """The radio channel that virtual nodes share."""

    type: Annotated[str, one_of(*PRESETS, what="medium")] = "ideal"
    """ideal has no overhead, no retries and, unless `rate` is given, no limit."""
    retries: Annotated[int, Field(ge=0, le=255)] | None = None
    """Further attempts for a lost frame. Default: the type's."""
    queue: Annotated[int, Field(ge=1, le=10_000)] = 100
    """Frames that may wait in a node's radio."""
    reorder: bool = rarely(False)
    """Jitter lets frames overtake each other. Otherwise they wait, which adds delay."""
    links: list[LinkQuality] = []
    """Links that differ from the rest."""
    file: Annotated[Text, Field(min_length=1)] | None = rarely(None)
    """A survey that `hoplab survey -o` saved. Each link then has the loss that was measured."""
    surveyed: list[LinkQuality] = rarely([])
    """What `file` said. A run keeps it, and an experiment's own file cannot give it."""
    reach: Annotated[Literal["room", "neighbours"] | None, BeforeValidator(_reach)] = rarely(None)
    """room: all nodes hear each other, as on a desk with MAC filters. neighbours: only linked ones
    do. Default: neighbours if the topology has `range` or `use`, and else room."""
    rts: bool = rarely(False)
    """Sends RTS and waits for CTS before each frame to one node."""
    overhear: bool = rarely(False)
    """A node also gets its neighbours' frames to others, and programs may open packet sockets."""
    sensing_range: Metres | None = rarely(None)
    """Within this, a frame makes the channel busy and disturbs, even where it cannot be read."""
    path_loss: PathLoss | None = rarely(None)
    """Lets distance decide the loss and the bit rate."""

    @field_validator("links")
    @classmethod
    def _each_once(cls, links: list[LinkQuality]) -> list[LinkQuality]:
        if len({frozenset(link.directions) for link in links}) < len(links):
            raise ValueError("a link is listed twice. Keep one.")
        return links

    @model_validator(mode="after")
    def _no_negative_delay(self) -> Self:
        for quality in (self.over(Quality()), *self.by_direction.values()):
            if (quality.jitter or 0) > (quality.delay or 0):
                raise ValueError(
                    "jitter is more than delay, so frames would come before they left."
                )
        return self

    @model_validator(mode="after")
    def _keys_apply(self, info: ValidationInfo) -> Self:
        if self.surveyed and "roles" in (info.context or {}):
            raise ValueError("surveyed comes from `file`. Write your own values under `links`.")
        for key in ("rts", "path_loss"):
            if getattr(self, key) and not self.preset.phy:
                raise ValueError(f"{key} is for 802.11. Add type: 802.11g.")
        for key in ("sensing_range", "path_loss"):
            if getattr(self, key) and self.reach == "room":
                raise ValueError(f"in a room all nodes hear each other, so {key} has no effect.")
        return self

    @cached_property
    def by_direction(self) -> dict[tuple[str, str], Quality]:
        """By sender and receiver: the links that differ. One direction's values go over both's."""
        found: dict[tuple[str, str], Quality] = {}
        usual = self.over(Quality())
        for link in (*self.surveyed, *sorted(self.links, key=lambda link: not link.between)):
            found |= {ends: link.over(found.get(ends, usual)) for ends in link.directions}
        return found

    def with_survey(self, surveyed: list[LinkQuality]) -> "Medium":
        # A plain copy would keep `by_direction`.
        values = {name: getattr(self, name) for name in self.model_fields_set}
        return Medium.model_construct(**values, surveyed=surveyed)

    @property
    def attempts(self) -> int:
        """At most, for a frame to one node."""
        return 1 + (self.preset.retries if self.retries is None else self.retries)

    @property
    def has_airtime(self) -> bool:
        return any([self.rate, self.preset.rate, *(link.rate for link in self.links)])

    @property
    def preset(self) -> Preset:
        return PRESETS[self.type]
