from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from hoplab.kinds.measurements.base import Overlapping, for_any_traffic
from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import Traits
from hoplab.kinds.measurements.path import Load, PathModel, greedy_load
from hoplab.model.addresses import in_version
from hoplab.model.programs import Deadline, Program
from hoplab.model.results.figures import (
    NUMBER,
    SECONDS,
    Column,
    Distribution,
    Figures,
    InTable,
    WhatRan,
)
from hoplab.model.section import Role, SomeRoles, rarely
from hoplab.model.statistics import distribution
from hoplab.model.units import SECOND, SIZE, ByteCount, written
from hoplab.model.wire.abilities import Ability
from hoplab.model.wire.base import U32, Facts, Task, Traffic
from hoplab.model.wire.programs import ProgramCall


class CommandFacts(Facts):
    seconds: float | None = None
    malformed: U32 = 0
    """Lines that start like JSON objects, and gave no samples."""
    congestion: str | None = None
    """The host's default."""
    keys: dict[str, list[str]] = {}
    """By metric: the nested keys that the program printed it under."""


class CommandTask(Task):
    type: Literal["command"] = "command"
    program: ProgramCall
    deadline_ms: U32
    output_bytes: U32

    facts = (CommandFacts,)


class Metric(Distribution):
    count: int
    """Numbers that the program printed."""
    missing: int
    """Nulls that it printed."""
    printed_as: str | None = rarely(None)
    """The program's own key. Nested keys are joined by ` > `."""


class CommandFigures(Figures):
    seconds: Annotated[float | None, SECONDS, InTable("Program")] = None
    """How long the program ran."""
    metrics: Annotated[dict[str, Metric], NUMBER] = {}
    """By the name under which the program printed them."""
    default_congestion_control: Annotated[str | None, WhatRan("not recorded")] = None
    """The host's, which the program's TCP gets unless it chooses one."""

    @classmethod
    def columns(cls, results: Sequence[Self]) -> tuple[Column, ...]:
        counts: dict[str, int] = defaultdict(int)
        for name, metric in (each for result in results for each in result.metrics.items()):
            counts[name] = max(counts[name], metric.count)

        def own(name: str) -> Iterator[Column]:
            for word in ("mean", "median", "p99") if counts[name] > 1 else ("mean",):
                path = ("metrics", name, word)
                yield Column(name, word, path, headline=word == "mean", needs_title=True)

        printed = (column for name in sorted(counts) for column in own(name))
        return (*printed, *super().columns(results))


class Command(Overlapping, Program):
    """Your own program. The numbers in the JSON objects that it prints, one a line, are samples."""

    type: Literal["command"] = "command"
    role: Role
    """Where it runs."""
    to: SomeRoles = []
    """The roles that it talks to, beside those whose address it names. Each path is proven."""
    deadline: Deadline = written("1min")
    """A program that takes longer is killed, and the trial fails."""
    output_limit: Annotated[ByteCount, SIZE.within("1", "64MiB")] = written("10MB")
    """A program that prints more is killed, and the trial fails."""

    task_types = (CommandTask,)
    traits = Traits(counts_bytes=False)
    method = (
        "The program {program} ran on {role}, whose TCP used {default_congestion_control} by "
        "default."
    )
    figures = CommandFigures

    def runs_on(self, role: str) -> bool:
        return role == self.role

    @property
    def described(self) -> dict[str, Any]:
        return {"program": self.title, "role": self.role}

    @property
    def paths(self) -> list[tuple[str, str]]:
        peers = dict.fromkeys([*self.to, *self.named_roles])
        return [(self.role, peer) for peer in peers if peer != self.role]

    @property
    def expected_seconds(self) -> float:
        return self.deadline / SECOND

    @property
    def may_end_early(self) -> bool:
        return True

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        is_end = any(role in path for path in self.paths)
        return for_any_traffic(on_path=on_path, relayed=relayed) if is_end else set()

    def offered(self, path: PathModel) -> Load | None:
        return greedy_load(path, self.expected_seconds) if self.paths else None

    def traffic(self, port: int) -> Traffic:
        return Traffic(protocol=0, port=port, least_payload=1, traced=False)

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        task = CommandTask(
            program=self.for_node(in_version(context.addresses, context.ip)),
            deadline_ms=self.deadline // 10**6,
            output_bytes=self.output_limit,
        )
        return {self.role: task}

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[CommandFigures]:
        own, printed = step_data[self.role], defaultdict(list)
        for sample in own.samples:
            printed[sample.metric].append(sample.value)
        metrics, facts = {}, own.read(CommandFacts)
        for name, values in sorted(printed.items()):
            known = [value for value in values if value is not None]
            spread = dict(distribution(known))
            metrics[name] = Metric(
                **spread,
                count=len(known),
                missing=len(values) - len(known),
                printed_as=" > ".join(facts.keys.get(name, [])) or None,
            )
        warnings = []
        if malformed := facts.malformed:
            what = "are no JSON objects with finite numbers, and gave no samples"
            warnings.append(f"{malformed} lines of {self.title} {what}. `hoplab logs` has them")
        figures = CommandFigures(
            seconds=facts.seconds,
            metrics=metrics,
            default_congestion_control=facts.congestion,
        )
        return Summary(figures, 0, warnings)
