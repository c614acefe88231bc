"""One node's batches for one trial, put back together."""

from collections import defaultdict
from collections.abc import Iterable

from hoplab.measurements.base import Evidence
from hoplab.wire.counters import Claim, Counters
from hoplab.wire.plan import Plan
from hoplab.wire.results import Batch, Sample, StepReport, TrialEnd
from hoplab.wire.sensed import Surroundings


class NodeReport:
    def __init__(self, plan: Plan, batches: Iterable[Batch]) -> None:
        self.plan = plan
        self.steps: dict[int, StepReport] = {}
        self.end: TrialEnd | None = None
        self.claims: list[Claim] = []
        self._samples: dict[int, list[Sample]] = defaultdict(list)
        for batch in sorted(batches, key=lambda batch: batch.number):
            self.steps |= {report.step: report for report in batch.steps}
            self.claims += batch.claims
            self.end = batch.end or self.end
            for sample in batch.samples:
                self._samples[sample.step].append(sample)

    @property
    def surroundings(self) -> Surroundings | None:
        return self.end.surroundings if self.end else None

    def evidence(self, step: int) -> Evidence:
        report = self.steps.get(step)
        address = str(self.plan.network.address)
        return Evidence(report.facts if report else {}, self._samples[step], address)

    def counters(self, steps: range) -> dict[int, Counters]:
        counted = enumerate(self.end.packets if self.end else [])
        return {step: counters for step, counters in counted if step in steps}

    def error(self, step: int) -> str | None:
        report = self.steps.get(step)
        return report.error if report else None
