"""What a measurement reports when its links change too often to report each change."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated

from hoplab.kinds.measurements.data import StepData
from hoplab.model.results.figures import (
    MS,
    NUMBER,
    SHARE,
    Distribution,
    Figures,
    InTable,
    Occasional,
)

LOST_IN_AN_OUTAGE = 3
"""Packets in a row. Fewer are lost by chance too."""


class ChangingLinkFigures(Figures):
    route_share: Annotated[
        float | None,
        SHARE,
        InTable("Route possible", headline=True, only_if_known=True),
        Occasional(),
    ] = None
    """The share of the measurement's time in which the links allowed a route."""
    delivery_ratio: Annotated[
        float | None, SHARE, InTable("Delivered", headline=True, only_if_known=True), Occasional()
    ] = None
    """The share of datagrams that arrived, or of probes that came back. Null for TCP."""
    outages: Annotated[
        int | None, NUMBER, InTable("Outages", unit="count", only_if_known=True), Occasional()
    ] = None
    """Stretches in which nothing got through."""
    outage_ms: Annotated[
        Distribution | None, MS, InTable("Outage", "median", only_if_known=True), Occasional()
    ] = None
    """Their lengths."""
    no_route_ms: Annotated[Distribution | None, MS, Occasional()] = None
    """The lengths of the stretches in which the links allowed no route."""


@dataclass(frozen=True)
class Course:
    """How a measurement went. Times are seconds."""

    began: float
    """After its delay."""
    seconds: float
    delivery_ratio: float | None
    outages: list[float]


class Interruptible(ABC):
    """It goes on through outages, and its figures are `ChangingLinkFigures`."""

    @abstractmethod
    def course(self, step_data: Mapping[str, StepData]) -> Course | None:
        """None if an end did not report."""


def outages(stretches: Iterable[tuple[bool, float]], shortest: float) -> list[float]:
    """From stretches in order, each with whether anything got through, and with its seconds."""
    silent = (run for works, run in groupby(stretches, lambda each: each[0]) if not works)
    lengths = (sum(seconds for _, seconds in run) for run in silent)
    return [seconds for seconds in lengths if seconds > 0.999 * shortest]
