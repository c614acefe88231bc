"""One node's batches for one trial, put back together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from hoplab.experiment.plan import Plan
from hoplab.kinds.measurements.data import FactsType, StepData
from hoplab.model.wire.counters import Claim, Counters
from hoplab.model.wire.failures import Failure
from hoplab.model.wire.payloads import batch_in, outline_of, samples_in
from hoplab.model.wire.results import Batch, Sample, StepReport, TrialEnd
from hoplab.model.wire.sensed import NodeEnvironment

_SAMPLES_IN_MEMORY = 110_000


@dataclass(frozen=True)
class StoredBatch:
    """A batch whose samples may have to be read again."""

    head: Batch
    sampled_steps: frozenset[int]
    samples: Callable[[], list[Sample]]
    file_sizes: list[tuple[str, int]]

    @classmethod
    def of(cls, batch: Batch, steps: frozenset[int], samples: Callable[[], list[Sample]]) -> Self:
        head = batch.model_copy(update={"samples": [], "files": [], "log": []})
        return cls(head, steps, samples, [(piece.name, len(piece.data)) for piece in batch.files])


class BatchCache:
    """Keeps the first samples of a trial at hand. A large trial is then judged one measurement at a
    time, and never has to fit in memory."""

    def __init__(self) -> None:
        self._room = _SAMPLES_IN_MEMORY

    def add(self, batch: Batch, payload: Callable[[], bytes | str]) -> StoredBatch:
        steps = frozenset({sample.step for sample in batch.samples})
        if len(samples := batch.samples) <= self._room:
            self._room -= len(samples)
            return StoredBatch.of(batch, steps, lambda: samples)
        self._room = -1
        return StoredBatch.of(batch, steps, lambda: samples_in(payload()))

    def add_checked(self, text: bytes, payload: Callable[[], bytes | str]) -> StoredBatch:
        """One that was checked when it was stored. Samples that find no room are not read yet."""
        if self._room >= 0:
            return self.add(batch_in(text), payload)
        return StoredBatch.of(*outline_of(text), lambda: samples_in(payload()))


class NodeReport:
    def __init__(self, plan: Plan, batches: Iterable[StoredBatch]) -> None:
        self.plan = plan
        self.steps: dict[int, StepReport] = {}
        self.end: TrialEnd | None = None
        self.claims: list[Claim] = []
        self.file_sizes: dict[str, int] = {}
        self._batches = sorted(batches, key=lambda batch: batch.head.number)
        for batch in self._batches:
            self.steps |= {report.step: report for report in batch.head.steps}
            self.claims += batch.head.claims
            for name, size in batch.file_sizes:
                self.file_sizes[name] = self.file_sizes.get(name, 0) + size
            self.end = batch.head.end or self.end

    @property
    def surroundings(self) -> NodeEnvironment | None:
        return self.end.surroundings if self.end else None

    def facts(self, step: int, model: type[FactsType]) -> FactsType:
        return model.model_validate(self._facts(step))

    def _facts(self, step: int) -> dict[str, Any]:
        return self.steps[step].facts if step in self.steps else {}

    def step_data(self, step: int) -> StepData:
        holding = (batch for batch in self._batches if step in batch.sampled_steps)
        samples = [each for batch in holding for each in batch.samples() if each.step == step]
        address, task = str(self.plan.network.address), self.plan.steps[step].task
        return StepData(
            self._facts(step), samples, address, task=task, on_path=bool(self.plan.path)
        )

    def counters(self, steps: range) -> dict[int, Counters]:
        counted = enumerate(self.end.packets if self.end else [])
        return {step: counters for step, counters in counted if step in steps}

    def failure(self, step: int) -> Failure | None:
        return self.steps[step].failure if step in self.steps else None
