"""95% intervals. A value here is one repetition's figure, never one packet's."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from hoplab.model.results.figures import Unit
from hoplab.model.results.summary import Estimate

_CONFIDENCE = 0.95


def _around(
    mean: float, squared_error: float, freedom: float, count: int, tests: int = 1
) -> Estimate:
    # Imported here: SciPy is slow to load, and most commands need no interval.
    from scipy.special import stdtrit

    half = float(stdtrit(freedom, 1 - (1 - _CONFIDENCE) / tests / 2)) * math.sqrt(squared_error)
    return Estimate(n=count, mean=mean, low=mean - half, high=mean + half)


def estimate(values: Sequence[float]) -> Estimate:
    """Student's t."""
    count = len(values)
    if count < 2:
        return Estimate(n=count, mean=values[0] if values else None)
    return _around(fmean(values), variance(values) / count, count - 1, count)


def estimate_level(values: Sequence[float], unit: Unit | None = None) -> Estimate:
    """Of a figure itself, and not of a difference. If no value is negative, the interval stops at
    0, and that of a share at 1. The true mean cannot lie beyond, so the coverage stays."""
    found = estimate(values)
    if found.low is not None and found.high is not None and min(values) >= 0:
        found.low = max(found.low, 0.0)
        found.high = min(found.high, unit.at_most) if unit and unit.at_most else found.high
    return found


def unpaired_difference(
    values: Sequence[float], others: Sequence[float], tests: int = 1
) -> Estimate:
    """Welch's: the first mean less the second, with no assumption of equal spread. It widens so
    that `tests` such intervals hold together (Bonferroni)."""
    count = min(len(values), len(others))
    mean = fmean(values) - fmean(others) if count else None
    if mean is None or count < 2:
        return Estimate(n=count, mean=mean)
    errors = [(variance(sample) / len(sample), len(sample) - 1) for sample in (values, others)]
    total = sum(error for error, _ in errors)
    freedom = 1 / sum((error / total) ** 2 / each for error, each in errors) if total else 1
    return _around(mean, total, freedom, count, tests)


def is_narrow(values: Sequence[float], within: float) -> bool:
    found = estimate(values)
    if found.mean is None or found.high is None:
        return False
    return found.high - found.mean <= within * abs(found.mean)
