"""A run, its nodes and its samples."""

import zlib
from collections.abc import Mapping, Sequence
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
HoldMode = Literal["up", "on_failure"]
"""`up` holds the network before each measurement, and `on_failure` a trial that has failed."""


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


class Retry(Result):
    """A trial that was set aside, to be done again."""

    trial: int
    attempt: int
    """Of the run. The batches that were set aside have it as `sitting`."""
    cause: Literal["node", "controller", "resume"]
    """`resume`: it had not succeeded, and a user resumed the run."""
    role: str | None
    """The role whose node was at fault, if it was one alone."""
    reason: str
    at: datetime


class Swap(Result):
    """A role went to another node, or its node came back with other hardware or software."""

    role: str
    attempt: int
    """The first attempt of the run with `after`."""
    before: NodeSnapshot
    after: NodeSnapshot
    at: datetime


class Resumption(Result):
    """A user resumed the run after it had ended."""

    attempt: int
    """The first attempt of the run since."""
    by: str
    at: datetime
    ended_at: datetime
    status: Status
    """As the run had ended."""
    error: str | None
    repeat: int
    """The repetitions that it had before."""


def nodes_during(
    attempt: int, last: Mapping[str, NodeSnapshot], swaps: Sequence[Swap]
) -> dict[str, NodeSnapshot]:
    """By role. `last` are those after all swaps."""
    return {**last, **{s.role: s.before for s in reversed(swaps) if s.attempt > attempt}}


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
    tags: list[str] = []
    note: str = ""


class ListedRun(RunSummary):
    differs: dict[str, str | None] = {}
    """The keys and files in which the listed runs of this name differ, with this run's values.
    Null where it has none."""


class Held(Result):
    """A trial that waits for its user."""

    trial: int
    attempt: int
    problem: str | None
    """Why it has failed, if it has."""
    changes: list[str]
    """What the user has done to its links."""


class RunProgress(RunSummary):
    trial: TrialHead | None
    """The one that is running."""
    hold: HoldMode | None = None
    held: Held | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cursor(self) -> str:
        """Changes whenever anything else here does."""
        state = (self.status, self.waiting_for, self.trials_finished, self.trial is None, self.held)
        return f"{zlib.crc32(repr(state).encode()):08x}"


class RunResult(RunSummary):
    seed: int
    controller_version: str
    analysis: int = 1
    """The version of the analysis that judged it. Stored figures are never changed."""
    warnings: list[str]
    nodes: dict[str, NodeSnapshot]
    """The last to have each role. `swaps` has the earlier ones."""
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
    retries: list[Retry] = []
    swaps: list[Swap] = []
    resumptions: list[Resumption] = []

    def nodes_of(self, trial: TrialHead) -> dict[str, NodeSnapshot]:
        """By role: the nodes that took part in that trial."""
        return nodes_during(trial.attempt, self.nodes, self.swaps)

    @property
    def every_node(self) -> list[tuple[str, NodeSnapshot]]:
        """Each with its role, also those that were swapped out."""
        found = [*((swap.role, swap.before) for swap in self.swaps), *self.nodes.items()]
        distinct = {(role, node.model_dump_json()): (role, node) for role, node in found}
        places = {role: place for place, role in enumerate(self.nodes)}
        return sorted(distinct.values(), key=lambda each: places[each[0]])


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
    """Of one that was set aside: the attempt of the run that it was measured in."""
    payload: str
    """The node signed "hoplab batch 1", a line feed and this text, as UTF-8."""
    signature: Bytes
