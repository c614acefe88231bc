"""The result of a run, as the API and `--json` give it."""

import zlib
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import ConfigDict, Field, computed_field

from hoplab.analysis.accounts import Breakdown, CheatResult, Emulation, Ledger, PacketTiming, Result
from hoplab.analysis.conclusions import Comparison, Difference, ExpectationResult, FigureSummary
from hoplab.analysis.site import NodeConditions, RadioResult, RoutingResult
from hoplab.analysis.versions import ANALYSIS
from hoplab.model.wire.base import Bytes
from hoplab.model.wire.messages import Check, Hello

Status = Literal["queued", "running", "succeeded", "failed", "invalid", "cancelled"]
CpuScope = Literal["own_processes", "machine", "device_profile"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")


class ProvenPath(Result):
    source: str = Field(alias="from")
    to: str
    route: list[str]
    """As planned."""
    hops: int | None
    """As measured. Null if no probe came back."""
    hops_back: int | None


class Proof(Result):
    heard: dict[str, dict[str, int]]
    """By listener, then by sender: probes that came through."""
    dropped: dict[str, dict[str, int]]
    """By listener, then by sender: probes that the filter dropped."""
    paths: list[ProvenPath]


class Fault(Result):
    moment: str
    kind: Literal[
        "leak",
        "dead_link",
        "filter_changed",
        "broken_path",
        "wrong_path",
        "split_cell",
        "wrong_channel",
    ]
    roles: list[str]
    message: str


class TopologyResult(Result):
    verified: bool = False
    enforcement: str = "mac-filter"
    """Or the weaker "neighbour-filter". Either is logical: filtered frames still take airtime."""
    forwarding: Literal["kernel", "agents"] | None = None
    links: list[tuple[str, str]] = []
    before: Proof | None = None
    during: list[Proof] = []
    """After each change of a time line."""
    after: Proof | None = None
    faults: list[Fault] = []


class Metered(Result):
    covers: str
    seconds: float
    gross_joules: float
    idle_watts: float
    idle_seconds: float
    resolution_joules: float
    """What one step of the meter comes to over these measurements."""
    interval_seconds: float
    """Between the meter's fresh readings."""


class Energy(Result):
    joules: float | None
    """Above idle. From a meter, noise can make it negative."""
    source: str = "model"
    """Or the meter's kind."""
    joules_per_byte: float | None = None
    """Of the payload that the trial delivered. Null if not all of that is known."""
    reason: str | None = None
    """Why `joules` is null, or leaves the radio out."""
    meter: Metered | None = None
    model: str
    """This and the rest are the model's, also where there is a meter."""
    cpu_joules: float | None = None
    radio_joules: float | None = None
    sending_seconds: float | None = None
    """This and the next are the radio's time on the emulated air."""
    receiving_seconds: float | None = None
    exceeds_model_radio: bool = False
    """The node moved more bits than the WINS node's radio could have in that time."""


class Packets(Result):
    signed: int = 0
    verified: int = 0
    forwarded: int = 0
    rejected: int = 0
    acks_sent: int = 0
    rejected_by_reason: dict[str, int] = {}
    rejected_messages: dict[str, int] = {}
    """By reason: the protocol's own, such as ACKs."""
    dropped: int = 0
    """Lost in this node through no fault of their own, as under overload."""
    dropped_by_reason: dict[str, int] = {}
    signatures_made: int = 0
    """This and the next count every operation, also for the protocol's own messages."""
    signatures_checked: int = 0


class NodeResult(Result):
    """Sums over the trial's measurements. Set-up and proofs are not counted."""

    cpu_seconds: float | None
    agent_cpu_seconds: float | None
    instrument_cpu_seconds: float | None = None
    """Spent on hoplab's own helper programs and on iperf3's waiting, and not in `cpu_seconds`."""
    cpu_scope: CpuScope
    stolen_share: float | None = None
    """Of the time, for which a hypervisor withheld the cores. Null under a second."""
    tx_bytes: int | None
    rx_bytes: int | None
    energy: Energy
    packets: Packets | None
    timing: dict[str, PacketTiming] = {}
    """By type of packet. Empty if the kernel forwards."""
    conditions: NodeConditions | None = None
    reason: str | None = None
    """Why figures are null."""


class Cost(Result):
    """Of one measurement, summed over all nodes."""

    cpu_seconds: float
    joules: float | None
    energy_source: str = "model"
    """Unless every node has a meter. A model is never added to a measurement."""


class TrialEnergy(Result):
    """The sum of the measurements' costs."""

    joules: float | None
    joules_per_byte: float | None
    source: str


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


class TrialResult(Outcome, TrialHead):
    pass


class Player(Result):
    """The node that played a role, as it was then."""

    name: str
    virtual: bool
    public_key: Bytes
    labels: dict[str, str]
    hardware: dict[str, str]
    versions: dict[str, str]
    abilities: list[str] = []

    @classmethod
    def of(cls, hello: Hello) -> Self:
        able = {"abilities": sorted(hello.inventory.abilities)}
        return cls.model_validate(dict(hello) | dict(hello.inventory) | able)


class RunSummary(Result):
    id: UUID
    name: str
    status: Status
    error: str | None
    waiting_for: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    trials_planned: int
    trials_finished: int
    owner: str | None = None
    priority: str = "normal"


class RunProgress(RunSummary):
    trial: TrialHead | None
    """The one that is running."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cursor(self) -> str:
        """Changes whenever anything else here does."""
        state = (self.status, self.waiting_for, self.trials_finished, self.trial is None)
        return f"{zlib.crc32(repr(state).encode()):08x}"


class RunResult(RunSummary):
    seed: int
    controller_version: str
    analysis: int = 1
    """The version of the analysis that judged it. Stored figures are never changed."""
    warnings: list[str]
    nodes: dict[str, Player]
    trials: list[TrialResult]
    """Those that were started, in the order of the sweep."""
    experiment: dict[str, Any]
    """With the sweep written out and every default filled in."""
    summary: list[FigureSummary] = []
    """Across the repetitions that succeeded."""
    expectations: list[ExpectationResult] = []
    imported: bool = False
    replay_of: str | None = None
    """A study's name, or a run's id."""
    comparison: list[Comparison] = []
    differences: list[Difference] = []
    """From the original run: nodes, hardware and versions."""


class NodeStatus(Player):
    state: Literal["idle", "busy", "offline"]
    run: UUID | None
    seen_at: datetime
    checks: list[Check] = []
    """As `hoplab-agent doctor` makes them, at the agent's start."""
    condition: Literal["drained", "quarantined"] | None = None
    """With one, it gets no new run."""
    reason: str | None = None


class StoredSample(Result):
    id: int
    batch_id: int
    """The signed batch that it came in."""
    trial: int
    role: str
    measurement: int
    """Its place in the experiment's `measure` list, from 0."""
    metric: str
    sequence: int
    time_s: float
    """Since the common start of the measurements that ran together, so it includes `delay`."""
    value: float | None
    """Null for a probe that was lost."""
    detail: dict[str, float]


class SignedBatch(Result):
    id: int
    trial: int
    role: str
    number: int
    sitting: int | None = None
    """Of one that was set aside: how often the run had been resumed when it was measured."""
    payload: str
    """The node signed "hoplab batch 1", a line feed and this text, as UTF-8."""
    signature: Bytes
