"""The parts of a bundle."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter
from pydantic_core import to_json

from hoplab.experiment.plan import Plan
from hoplab.model.results.run import RunResult
from hoplab.model.wire.base import Signed

RESULT, SOURCE = "result.json", "experiment.yaml"
PLANS = TypeAdapter(dict[str, Plan])
BATCHES = TypeAdapter(dict[str, list[Signed]])
_PIECE_BYTES = 8 * 2**20


def plans_part(trial: int) -> str:
    return f"trials/{trial}/plans.json"


def batches_part(trial: int, piece: int = 1) -> str:
    return f"trials/{trial}/batches{f'-{piece}' if piece > 1 else ''}.json"


@dataclass(frozen=True)
class Contents:
    """Trials are read when they are asked for, since a run need not fit in memory."""

    result: RunResult
    source: str
    plans: Callable[[int], dict[str, Plan]]
    """Of a trial, by role."""
    batches: Callable[[int], Iterator[tuple[str, Signed]]]
    """Of a trial, each with its role, in the order of the roles."""

    def parts(self) -> Iterator[tuple[str, bytes]]:
        yield SOURCE, self.source.encode()
        yield RESULT, self._result_as_stored()
        for trial in self.result.trials:
            yield plans_part(trial.index), PLANS.dump_json(self.plans(trial.index))
            for number, piece in enumerate(self._pieces(trial.index), 1):
                yield batches_part(trial.index, number), BATCHES.dump_json(piece)

    def _pieces(self, trial: int) -> Iterator[dict[str, list[Signed]]]:
        piece: dict[str, list[Signed]] = {}
        size = 0
        for role, signed in self.batches(trial):
            if size > _PIECE_BYTES:
                yield piece
                piece, size = {}, 0
            piece.setdefault(role, []).append(signed)
            size += len(signed.payload)
        yield piece

    def _result_as_stored(self) -> bytes:
        """A trial of an earlier release must not claim the defaults of figures added since."""
        document = self.result.model_dump(mode="json")
        document["trials"] = [
            trial.model_dump(mode="json", exclude_unset=bool(trial.nodes))
            for trial in self.result.trials
        ]
        return to_json(document)
