"""How a signal fades with distance."""

import re
import unicodedata
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from hoplab.model.phy import Phy
from hoplab.model.problems import quoted
from hoplab.model.section import Section, fold
from hoplab.model.units import written

# A radio finds no preamble that is weaker than this above the noise.
_DETECTABLE_DB = 4


def _level(unit: str, least: int, most: int) -> BeforeValidator:
    def check(value: object) -> float:
        text = fold(unicodedata.normalize("NFKC", str(value))).replace("\u2212", "-")
        match = re.fullmatch(rf"([+-]?[0-9]{{1,3}}(?:\.[0-9]{{1,9}})?)\s*{fold(unit)}", text)
        if not match or not least <= float(match[1]) <= most:
            raise ValueError(f"expected {least}{unit} to {most}{unit}, not {quoted(value)}.")
        return float(match[1])

    check.__doc__ = f"{least}{unit} to {most}{unit}"
    return BeforeValidator(check)


_TEXT = WithJsonSchema({"type": "string"})
Decibels = Annotated[float, PlainSerializer(lambda level: f"{level:g}dB"), _TEXT]
Dbm = Annotated[float, PlainSerializer(lambda level: f"{level:g}dBm"), _TEXT]


def _fading(value: Any) -> Any:
    if value is None or fold(str(value)) == "rayleigh":
        return value and "rayleigh"
    try:
        return _level("dB", 0, 20).func(value)  # type: ignore[call-arg]
    except ValueError:
        raise ValueError(f"expected rayleigh, or 0dB to 20dB, not {quoted(value)}.") from None


class PathLoss(Section):
    """Log-distance path loss. Loss, bit rate and interference follow from the signal."""

    exponent: Annotated[float, Field(ge=1.5, le=8)] = 3
    """2 in free space, about 3 in a town, and 4 or more through walls."""
    at_1m: Annotated[Decibels, _level("dB", 0, 120)] = written("40dB")
    """The loss over the first metre. The default is that of free space at 2.4 GHz."""
    tx_power: Annotated[Dbm, _level("dBm", -40, 40)] = written("16dBm")
    """Of every node, with its antennas' gain."""
    noise: Annotated[Dbm, _level("dBm", -120, -40)] = written("-94dBm")
    """At every receiver."""
    fading: Annotated[
        Literal["rayleigh"] | float | None,
        BeforeValidator(_fading),
        PlainSerializer(lambda value: f"{value:g}dB" if isinstance(value, float) else value),
        _TEXT,
    ] = None
    """rayleigh, or the standard deviation of log-normal fading, as in 4dB. Drawn for each frame."""

    @property
    def snr_at_1m(self) -> float:
        return self.tx_power - self.at_1m - self.noise

    def range(self, phy: Phy, rate: int | None) -> float:
        """The metres that this rate carries without fading, or else the slowest rate."""
        needs = next((db for known, db in phy.rates if known >= (rate or 0)), phy.rates[-1][1])
        spare = self.snr_at_1m - max(needs, _DETECTABLE_DB)
        return round(float(10 ** (spare / (10 * self.exponent))), 2)
