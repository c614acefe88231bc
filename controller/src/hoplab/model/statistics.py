"""Summaries of samples."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from operator import lt
from typing import TypeVar

from hoplab.model.results.figures import Distribution

Key = TypeVar("Key")
SPREAD = tuple(Distribution.model_fields)
"""The keys of a distribution."""


def summed(counts: Iterable[Mapping[Key, int]]) -> Counter[Key]:
    """Keys whose sum is zero are left out."""
    return sum((Counter(each) for each in counts), Counter())


def distribution(values: Sequence[float]) -> Distribution:
    # Imported here: checking an experiment file should not wait for NumPy.
    import numpy as np

    if not values:
        return Distribution.model_validate(dict.fromkeys(SPREAD))
    array = np.array(values)
    return Distribution(
        min=float(array.min()),
        median=float(np.median(array)),
        mean=float(array.mean()),
        p99=float(np.percentile(array, 99)),
        max=float(array.max()),
        stdev=float(array.std(ddof=1)) if len(values) > 1 else None,
    )


def interarrival_jitter(transit_times: Sequence[float]) -> float | None:
    """RFC 3550, section 6.4.1, over transit times in the order of arrival."""
    if len(transit_times) < 2:
        return None
    jitter = 0.0
    for earlier, later in pairwise(transit_times):
        jitter += (abs(later - earlier) - jitter) / 16
    return jitter


def count_reordered(sequence_numbers: Sequence[int]) -> int:
    """RFC 4737: packets that arrive after one with a higher number."""
    return sum(map(lt, sequence_numbers, accumulate(sequence_numbers, max)))


def fairness(rates: Sequence[float]) -> float | None:
    """Jain's index: 1 if all are equal, and 1/n if one has everything."""
    squares = sum(rate**2 for rate in rates)
    return sum(rates) ** 2 / (len(rates) * squares) if squares else None
