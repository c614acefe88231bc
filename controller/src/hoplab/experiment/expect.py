"""What an experiment says about its own figures: which to pick, what to expect, when to stop."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from hoplab.kinds.measurements.base import Measurement
from hoplab.model import limits
from hoplab.model.problems import quoted
from hoplab.model.section import Section, Text, fold
from hoplab.model.units import DURATION, RATE, SECOND, Share, share

OF_THE_TRIAL = ("nodes", "ledger", "energy", "routing")
LEAST_REPEATS_BEFORE_STOPPING = 5
Figure = Annotated[Text, Field(min_length=1, max_length=300)]


def matches(pattern: Any, value: Any) -> bool:
    """A mapping matches if its keys do, and a bare word stands for `{type: word}`."""
    if isinstance(value, Mapping):
        wanted = pattern if isinstance(pattern, Mapping) else {"type": pattern}
        found = {fold(key): item for key, item in value.items()}
        return all(fold(k) in found and matches(v, found[fold(k)]) for k, v in wanted.items())
    return fold(str(pattern)).replace(" ", "") == fold(str(value)).replace(" ", "")


class Selector(Section):
    figure: Figure
    """As in the JSON result: a measurement's, such as rtt_ms.median, or nodes.b.cpu_seconds."""
    measure: Any = None
    """Which measurements: a place in the list from 0, a name, a type, or keys as in {size: 64}."""
    where: dict[str, Any] = {}
    """Which points: values of the sweep's variables."""

    @property
    def is_of_trial(self) -> bool:
        return fold(self.figure).split(".")[0] in OF_THE_TRIAL

    def measurements(self, measure: Sequence[Measurement]) -> list[int | None]:
        """The places of those that it picks; None stands for the trial itself."""
        if self.is_of_trial:
            return [None]
        return [
            index
            for index, step in enumerate(measure)
            if step.gives(self.figure)
            and (
                self.measure is None
                or str(self.measure) == str(index)
                or fold(str(self.measure)) == fold(step.name or "")
                or matches(self.measure, step.model_dump(mode="json"))
            )
        ]


def _in_unit_of(figure: str, value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        # From the end, since a role's name may look like a unit.
        parts = reversed(fold(figure).split("."))
        unit = next(
            (u for part in parts for u in ("_ms", "_bps", "seconds", "loss") if u in part), None
        )
        if unit == "_bps":
            return RATE.parse(value)
        if unit == "loss":
            return share(value)
        if unit:
            return DURATION.parse(value) / (10**6 if unit == "_ms" else SECOND)
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"expected a number, not {quoted(value)}.")
    return number


class Expectation(Selector):
    """Holds for the mean over repetitions, at every point and measurement that it picks."""

    added: bool = False
    """Tests the difference from the baseline instead."""
    below: float | None = None
    """At most this. A bare number is in the figure's own unit."""
    above: float | None = None
    """At least this."""

    @field_validator("below", "above", mode="before", json_schema_input_type=float | str | None)
    @classmethod
    def _with_unit(cls, value: object, info: ValidationInfo) -> float | None:
        return None if value is None else _in_unit_of(info.data.get("figure", ""), value)

    @model_validator(mode="after")
    def _can_be_met_and_missed(self) -> Self:
        if self.below is None and self.above is None:
            raise ValueError("give `below`, `above` or both.")
        if self.below is not None and self.above is not None and self.above > self.below:
            raise ValueError("`above` is more than `below`, so nothing could meet both.")
        return self


class Until(Section):
    """Repeats beyond `repeat` until every interval is narrow enough."""

    within: Annotated[Share, Field(gt=0)]
    """Half the 95% interval, as a share of the mean."""
    at_most: Annotated[int, Field(ge=2, le=limits.TRIALS)] = 30
    """The most repetitions, even if the intervals are still too wide."""
    figure: Figure | None = None
    """The figure to watch. Default: each measurement's first, such as the median RTT or the
    throughput."""
