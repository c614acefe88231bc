"""The result of one trial."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict

from hoplab.model.results.base import Result
from hoplab.model.results.environment import RadioResult, RoutingResult
from hoplab.model.results.figures import Figures
from hoplab.model.results.packet_path import Breakdown, CheatResult, Emulation, Ledger
from hoplab.model.results.proof import TopologyResult
from hoplab.model.results.usage import Cost, NodeResult, TrialEnergy
from hoplab.model.results.versions import ANALYSIS

Status = Literal["queued", "running", "succeeded", "failed", "invalid", "cancelled"]


class MeasurementResult(Result):
    """Also holds the measurement's settings and the figures of its type."""

    model_config = ConfigDict(extra="allow")

    type: str
    source: Literal["measured", "emulated"] = "measured"
    error: str | None
    delivered_bytes: int
    cost: Cost | None
    """Of measurements at the same time, the first has the cost of all."""
    breakdown: Breakdown | None = None
    """Of an RTT over the agents' packet path."""

    def add(self, figures: Figures) -> None:
        for name, value in figures.flat().items():
            setattr(self, name, value)


class OutputFile(Result):
    role: str
    name: str
    bytes: int


class Outcome(Result):
    status: Status
    analysis: int = 1
    """The version of the analysis that judged it, if it has `nodes`."""
    error: str | None = None
    warnings: list[str] = []
    mtu: int | None = None
    """What was left to applications."""
    topology: TopologyResult = TopologyResult()
    measurements: list[MeasurementResult] = []
    """In the experiment's order, up to the first that failed."""
    nodes: dict[str, NodeResult] = {}
    ledger: Ledger | None = None
    """Null if the protocol keeps no accounts."""
    cheats: list[CheatResult] = []
    emulation: Emulation | None = None
    energy: TrialEnergy | None = None
    radio: RadioResult | None = None
    """Null on virtual nodes."""
    routing: RoutingResult | None = None
    """Null with static routes."""
    files: list[OutputFile] = []
    """What programs wrote, and captures. `hoplab files` unpacks them."""
    by_hand: list[str] = []
    """What a user did while it was held. Empty for a trial that nobody touched."""

    @property
    def is_believable(self) -> bool:
        """If not, its figures are of some other network."""
        return self.topology.verified and self.status != "invalid"


def analysis_of(trials: Iterable[Outcome]) -> int:
    """The earliest, since a run may be resumed by an upgraded controller."""
    return min((trial.analysis for trial in trials if trial.nodes), default=ANALYSIS)


class TrialHead(Result):
    index: int
    position: int
    """Its place in the shuffled order in which the trials ran."""
    params: dict[str, Any]
    repeat: int
    protocol: dict[str, Any]
    started_at: datetime
    finished_at: datetime | None
    attempt: int = 0
    """The attempt of the run that it was measured in. Each interruption starts a new one."""


class TrialResult(Outcome, TrialHead):
    pass
