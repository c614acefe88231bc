"""The emulated radio channel of virtual nodes."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from hoplab.model.problems import quoted
from hoplab.model.section import Section, fold, one_of, rarely
from hoplab.model.topology import Pair
from hoplab.model.units import DURATION, RATE, BitsPerSecond, Nanoseconds, Share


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
    ack_gap: int = 0
    """The part of `ack` in which nobody sends."""


PRESETS = {
    "ideal": Preset(),
    # IEEE 802.11-2020: DIFS, slot, CWmin, PLCP; MAC, LLC and FCS; SIFS and an ACK at a basic rate.
    "802.11b": Preset(11_000_000, 50, 20, 31, 192, 36, 10 + 248, 6, ack_gap=10),
    "802.11g": Preset(54_000_000, 28, 9, 15, 26, 36, 10 + 34, 6, ack_gap=10),
    # MCS 7 on 20 MHz at 2.4 GHz, best effort, without aggregation.
    "802.11n": Preset(65_000_000, 37, 9, 15, 42, 38, 10 + 34, 6, ack_gap=10),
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
    """One link's own values, for both directions."""

    between: Pair
    """The two roles."""


class Medium(Quality):
    """One channel that all virtual nodes share."""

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

    @field_validator("links")
    @classmethod
    def _each_once(cls, links: list[LinkQuality]) -> list[LinkQuality]:
        if len({frozenset(link.between) for link in links}) < len(links):
            raise ValueError("a link is listed twice. Keep one.")
        return links

    @model_validator(mode="after")
    def _no_negative_delay(self) -> Self:
        for quality in (own.over(self) for own in (Quality(), *self.links)):
            if (quality.jitter or 0) > (quality.delay or 0):
                raise ValueError(
                    "jitter is more than delay, so frames would come before they left."
                )
        return self

    @property
    def has_airtime(self) -> bool:
        return any([self.rate, self.preset.rate, *(link.rate for link in self.links)])

    @property
    def preset(self) -> Preset:
        return PRESETS[self.type]
