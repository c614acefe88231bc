"""A run, its nodes and its samples."""

import zlib
from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import computed_field

from hoplab.model.results.base import Result
from hoplab.model.results.summary import Comparison, Difference, ExpectationResult, FigureSummary
from hoplab.model.results.trial import Status, TrialHead, TrialResult
from hoplab.model.wire.base import Bytes
from hoplab.model.wire.messages import Check, Hello

UNFINISHED: tuple[Status, ...] = ("queued", "running")


class NodeSnapshot(Result):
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
    nodes: dict[str, NodeSnapshot]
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


class NodeStatus(NodeSnapshot):
    state: Literal["idle", "busy", "offline"]
    run: UUID | None
    seen_at: datetime
    checks: list[Check] = []
    """As `hoplab-agent doctor` makes them, at the agent's start."""
    condition: Literal["drained", "quarantined"] | None = None
    """With one, it gets no new run."""
    reason: str | None = None
    outdated: bool = False
    """Its agent is from an earlier release, or is not the one that the controller serves."""
    unrestored: str | None = None
    """What it could not put back as it was after a run."""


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
