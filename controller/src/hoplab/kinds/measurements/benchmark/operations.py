"""Figures of a benchmark of cryptography: each operation's, and ratios between them."""

import re
from collections.abc import Sequence
from statistics import median, quantiles
from typing import Any, Self

from hoplab.model.results.base import Result
from hoplab.model.results.figures import Distribution
from hoplab.model.statistics import distribution

_LEAST_FOR_DRIFT, _LEAST_TO_TELL_DRIFT = 9, 30
MUCH_DRIFT = 0.25


def _drift(times: Sequence[float]) -> tuple[float | None, bool]:
    """From the first third to the last, and whether that is much and beyond chance."""
    third = len(times) // 3
    early, late = times[:third], times[-third:]
    if len(times) < _LEAST_FOR_DRIFT or not (start := median(early)):
        return None, False
    drift = median(late) / start - 1
    if len(times) < _LEAST_TO_TELL_DRIFT or abs(drift) <= MUCH_DRIFT:
        return drift, False
    # Some operations vary by chance, as making an RSA key does. So the thirds must also part.
    quick, slow = (early, late) if drift > 0 else (late, early)
    return drift, quantiles(quick, n=10)[-1] < quantiles(slow, n=10)[0]


class Operation(Result):
    scheme: str
    operation: str
    size: int | None
    """Bytes that were signed or hashed."""
    metric: str
    """Under which its samples are kept."""
    count: int
    failures: int
    ms: Distribution
    drift: float | None
    """From the median of the first third to that of the last."""
    drifted: bool
    """That drift is large, and beyond chance."""
    energy_mj: float | None
    """Null without a meter."""

    @classmethod
    def of(cls, times: Sequence[float | None], watts: float | None, **names: Any) -> Self:
        """`times` are in order, with None for a failure. `watts` is the draw above idle."""
        good = [time for time in times if time is not None]
        spread, (drift, drifted) = distribution(good), _drift(good)
        return cls(
            **names,
            count=len(times),
            failures=len(times) - len(good),
            ms=spread,
            drift=drift,
            drifted=drifted,
            energy_mj=None if watts is None or spread.mean is None else watts * spread.mean,
        )

    @property
    def title(self) -> str:
        return f"hash {self.size:,} B" if self.operation == "hash" else self.operation


class Ratio(Result):
    """Of medians, after Stini, Baselt and Mauve."""

    scheme: str
    inner: float | None
    """Verifying to signing."""
    outer: float
    """Signing, to signing with `against`."""
    against: str
    """The scheme of the same family with the shortest key."""


def key_bits(scheme: str) -> int:
    return int(found[1]) if (found := re.search(r"-[a-z]*([0-9]+)", scheme)) else 0


def ratios_of(operations: Sequence[Operation]) -> list[Ratio]:
    medians = {(each.scheme, each.operation): each.ms.median for each in operations}
    signing = {scheme: time for (scheme, what), time in medians.items() if what == "sign" and time}

    def ratio(scheme: str) -> Ratio:
        family = (other for other in signing if other.split("-")[0] == scheme.split("-")[0])
        shortest, verifying = min(family, key=key_bits), medians.get((scheme, "verify"))
        inner, outer = (
            verifying and verifying / signing[scheme],
            signing[scheme] / signing[shortest],
        )
        return Ratio(scheme=scheme, inner=inner, outer=outer, against=shortest)

    return [ratio(scheme) for scheme in signing]
