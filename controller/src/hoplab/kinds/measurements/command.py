from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

from hoplab.kinds.measurements.base import Overlapping, for_any_traffic
from hoplab.kinds.measurements.data import Column, StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import Traits
from hoplab.kinds.measurements.path import Load, PathModel, greedy_load
from hoplab.model.programs import Deadline, Program
from hoplab.model.section import Role, SomeRoles, fold
from hoplab.model.statistics import SPREAD, distribution
from hoplab.model.units import SECOND, SIZE, ByteCount, written
from hoplab.model.wire.base import U32, Task, Traffic
from hoplab.model.wire.programs import ProgramCall

_STATISTICS = (*SPREAD, "count", "missing")


class CommandTask(Task):
    type: Literal["command"] = "command"
    program: ProgramCall
    deadline_ms: U32
    output_bytes: U32


class Command(Overlapping, Program):
    """Your own program. The numbers in the JSON objects that it prints, one a line, are samples."""

    type: Literal["command"] = "command"
    role: Role
    """Where it runs."""
    to: SomeRoles = []
    """The roles that it talks to, beside those whose address it names. Each path is proven."""
    deadline: Deadline = written("1min")
    """A slower one is ended, and fails the trial."""
    output_limit: Annotated[ByteCount, SIZE.within("1", "64MiB")] = written("10MB")
    """Likewise for one that prints more."""

    task_types = (CommandTask,)
    traits = Traits(counts_bytes=False)
    circumstances = {"default_congestion_control": "not recorded"}
    method = "The program {program} ran on {role} (TCP's default: {default_congestion_control})."
    figures = ("seconds",)
    columns = (Column("Program", "s", ("seconds",)),)

    @classmethod
    def columns_in(cls, results: Iterable[Mapping[str, Any]]) -> tuple[Column, ...]:
        counts: dict[str, int] = defaultdict(int)
        for result in results:
            for name, found in (result.get("metrics") or {}).items():
                counts[name] = max(counts[name], found["count"])

        def own(name: str) -> Iterator[Column]:
            for word in ("mean", "median", "p99") if counts[name] > 1 else ("mean",):
                path = ("metrics", name, word)
                yield Column(name, word, path, headline=word == "mean", needs_title=True)

        return (*(column for name in sorted(counts) for column in own(name)), *cls.columns)

    @classmethod
    def figures_in(cls, result: Mapping[str, Any]) -> tuple[str, ...]:
        names = result.get("metrics") or {}
        return (*cls.figures, *(f"metrics.{n}.{word}" for n in names for word in _STATISTICS))

    def gives(self, figure: str) -> bool:
        match fold(figure).split("."):
            case ["metrics", _, word]:
                return word in _STATISTICS
        return super().gives(figure)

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

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[str]:
        is_end = any(role in path for path in self.paths)
        return for_any_traffic(on_path=on_path, relayed=relayed) if is_end else set()

    def offered(self, path: PathModel) -> Load | None:
        return greedy_load(path, self.expected_seconds) if self.paths else None

    def traffic(self, port: int) -> Traffic:
        return Traffic(protocol=0, port=port, least_payload=1, traced=False)

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        task = CommandTask(
            program=self.for_node(context.addresses),
            deadline_ms=self.deadline // 10**6,
            output_bytes=self.output_limit,
        )
        return {self.role: task}

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary:
        own, printed = step_data[self.role], defaultdict(list)
        for sample in own.samples:
            printed[sample.metric].append(sample.value)
        metrics = {}
        for name, values in sorted(printed.items()):
            known = [value for value in values if value is not None]
            counts = {"count": len(known), "missing": len(values) - len(known)}
            metrics[name] = distribution(known) | counts
        warnings = []
        if malformed := own.facts.get("malformed"):
            what = "are no JSON objects with finite numbers, and gave no samples"
            warnings.append(f"{malformed} lines of {self.title} {what}. `hoplab logs` has them")
        figures = {"seconds": own.facts.get("seconds"), "metrics": metrics}
        figures["default_congestion_control"] = own.facts.get("congestion")
        return Summary(figures, 0, warnings)
