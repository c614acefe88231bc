"""Figures of a benchmark of cryptography: each operation's, and ratios between them."""

import re
from collections.abc import Mapping, Sequence
from statistics import median, quantiles
from typing import Any

from hoplab.analysis.statistics import distribution

Row = dict[str, Any]
_LEAST_FOR_DRIFT, _LEAST_TO_TELL_DRIFT = 9, 30
MUCH_DRIFT = 0.25


def _drifted(times: Sequence[float]) -> bool:
    """Some operations vary by chance, as making an RSA key does. So the thirds must also part."""
    if len(times) < _LEAST_TO_TELL_DRIFT:
        return False
    early, late = times[: len(times) // 3], times[-(len(times) // 3) :]
    quick, slow = sorted((early, late), key=median)
    apart = quantiles(quick, n=10)[-1] < quantiles(slow, n=10)[0]
    return apart and abs(median(late) - median(early)) > MUCH_DRIFT * median(early)


def operation_row(times: Sequence[float | None], watts: float | None) -> Row:
    """`times` are in order, with None for a failure. `watts` is the draw above idle."""
    good = [time for time in times if time is not None]
    third, spread = len(good) // 3, distribution(good)
    early = median(good[:third]) if len(good) >= _LEAST_FOR_DRIFT else None
    return {
        "count": len(times),
        "failures": len(times) - len(good),
        "ms": spread,
        "drift": median(good[-third:]) / early - 1 if early else None,
        "drifted": _drifted(good),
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
