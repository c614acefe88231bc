"""Compares what a result states with what its samples give."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hoplab.model.results.base import Result
from hoplab.model.results.versions import ANALYSIS, correction_of, is_later, may_lack

_ABSENT: Any = object()
# Later releases may word these differently, so only their presence and number are compared.
_PROSE = re.compile(
    r"error|warnings|topology\.faults\.message|\w+\.error|nodes(\.energy)?\.reason"
    r"|ledger\.(mismatches|refused_claims)|summary\.label|routing\.reasons|radio\.(links|cells\..+)\.reason"
)


class Correction(Result):
    """A figure of an earlier analysis that today's gives differently."""

    figure: str
    stated: Any
    corrected: Any
    why: str


@dataclass(frozen=True)
class _Pair:
    path: str
    field: str
    """The path as `analysis.versions` names it."""
    stated: Any
    computed: Any

    def inner(self) -> Iterator["_Pair"]:
        stated, computed = self.stated, self.computed
        if _PROSE.fullmatch(self.field):
            return
        if isinstance(stated, Mapping) and isinstance(computed, Mapping):
            for key in {**stated, **computed}:
                field = "nodes.ROLE" if self.field == "nodes" else f"{self.field}.{key}"
                field = field.replace("nodes.ROLE.", "nodes.", 1).removeprefix(".")
                path = f"{self.path}.{key}".removeprefix(".")
                yield _Pair(path, field, stated.get(key, _ABSENT), computed.get(key, _ABSENT))
        elif isinstance(stated, list) and isinstance(computed, list) and self._same_length:
            for index, (one, other) in enumerate(zip(stated, computed, strict=True)):
                field = other["type"] if self.field == "measurements" else self.field
                yield _Pair(f"{self.path}[{index}]", field, one, other)

    def walk(self) -> Iterator[tuple["_Pair", bool]]:
        """Each pair, and whether it has no parts to compare."""
        parts = list(self.inner())
        yield self, not parts
        for part in parts:
            yield from part.walk()

    @property
    def _same_length(self) -> bool:
        return len(self.stated) == len(self.computed)

    @property
    def agrees(self) -> bool:
        stated, computed = self.stated, self.computed
        if _ABSENT not in (stated, computed) and _PROSE.fullmatch(self.field):
            is_many = isinstance(stated, list | dict) and isinstance(computed, list | dict)
            return self._same_length if is_many else bool(stated) == bool(computed)
        if isinstance(stated, float) and isinstance(computed, float):
            return math.isclose(stated, computed, rel_tol=1e-9, abs_tol=1e-12)
        return bool(stated == computed)

    @property
    def complaint(self) -> str:
        if self.stated is _ABSENT:
            return f"{self.path} is left out"
        computed = "no such figure" if self.computed is _ABSENT else str(self.computed)[:60]
        return f"{self.path} is {str(self.stated)[:60]}, but the samples give {computed}"


def compare(
    stated: Mapping[str, Any], computed: Mapping[str, Any], path: str, analysis: int
) -> Iterator[str | Correction]:
    """Gives a text for each difference that no change since `analysis` explains."""
    pairs = list(_Pair(path, "", stated, computed).walk())
    present = {pair.field for pair, _ in pairs if pair.stated is not _ABSENT}
    if later := sorted(field for field in present if is_later(field, analysis)):
        yield f"{path} claims analysis {analysis}, which had no {later[0]}"
    for pair in (pair for pair, is_last in pairs if is_last and not pair.agrees):
        if pair.stated is _ABSENT:
            if not may_lack(pair.field, analysis, present):
                yield pair.complaint
        elif pair.computed is _ABSENT:
            if analysis <= ANALYSIS:
                yield pair.complaint
        elif change := correction_of(pair.field, analysis):
            yield Correction(
                figure=pair.path, stated=pair.stated, corrected=pair.computed, why=change.why
            )
        else:
            yield pair.complaint
