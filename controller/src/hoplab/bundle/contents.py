"""The parts of a bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from pydantic_core import to_json

from hoplab.analysis.result import RunResult
from hoplab.wire.base import Signed
from hoplab.wire.plan import Plan

RESULT, SOURCE = "result.json", "experiment.yaml"
PLANS = TypeAdapter(dict[str, Plan])
BATCHES = TypeAdapter(dict[str, list[Signed]])


def plans_part(trial: int) -> str:
    return f"trials/{trial}/plans.json"


def batches_part(trial: int) -> str:
    return f"trials/{trial}/batches.json"


@dataclass(frozen=True)
class Contents:
    result: RunResult
    source: str
    plans: Mapping[int, dict[str, Plan]]
    """By trial, then by role, as is the next."""
    batches: Mapping[int, Mapping[str, Sequence[Signed]]]

    def parts(self) -> dict[str, bytes]:
        parts = {SOURCE: self.source.encode(), RESULT: self._result_as_stored()}
        for trial, plans in self.plans.items():
            batches = {role: list(signed) for role, signed in self.batches.get(trial, {}).items()}
            parts[plans_part(trial)] = PLANS.dump_json(plans)
            parts[batches_part(trial)] = BATCHES.dump_json(batches)
        return parts

    def _result_as_stored(self) -> bytes:
        """A trial of an earlier release must not claim the defaults of figures added since."""
        document = self.result.model_dump(mode="json")
        document["trials"] = [
            trial.model_dump(mode="json", exclude_unset=bool(trial.nodes))
            for trial in self.result.trials
        ]
        return to_json(document)
