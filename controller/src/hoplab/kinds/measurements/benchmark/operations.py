"""Figures of a benchmark of cryptography: each operation's, and ratios between them."""

import re
from collections.abc import Mapping, Sequence
from statistics import median, quantiles
from typing import Any

from hoplab.model.statistics import distribution

Row = dict[str, Any]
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


def operation_row(times: Sequence[float | None], watts: float | None) -> Row:
    """`times` are in order, with None for a failure. `watts` is the draw above idle."""
    good = [time for time in times if time is not None]
    spread = distribution(good)
    drift, drifted = _drift(good)
    return {
        "count": len(times),
        "failures": len(times) - len(good),
        "ms": spread,
        "drift": drift,
        "drifted": drifted,
        "energy_mj": None if watts is None or spread["mean"] is None else watts * spread["mean"],
    }


def key_bits(scheme: str) -> int:
    return int(found[1]) if (found := re.search(r"-[a-z]*([0-9]+)", scheme)) else 0


def ratio_rows(operations: Sequence[Mapping[str, Any]]) -> list[Row]:
    """After Stini, Baselt and Mauve, of medians. Inner: verifying to signing. Outer: signing, to
    signing with the family's shortest key."""
    medians = {(row["scheme"], row["operation"]): row["ms"]["median"] for row in operations}
    signing = {scheme: time for (scheme, what), time in medians.items() if what == "sign" and time}

    def row(scheme: str) -> Row:
        family = (other for other in signing if other.split("-")[0] == scheme.split("-")[0])
        shortest, verifying = min(family, key=key_bits), medians.get((scheme, "verify"))
        inner = verifying and verifying / signing[scheme]
        return {
            "scheme": scheme,
            "inner": inner,
            "outer": signing[scheme] / signing[shortest],
            "against": shortest,
        }

    return [row(scheme) for scheme in signing]
