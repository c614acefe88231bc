"""Limits on how often something may happen."""

import math
import time

_MOST_KEYS = 10_000


class Bucket:
    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second, self._burst = per_second, burst
        self._level, self._at = burst, time.monotonic()

    def take(self, patience: float = math.inf) -> float:
        """For how long to wait. If that is beyond `patience`, nothing was taken."""
        now = time.monotonic()
        self._level = min(self._burst, self._level + (now - self._at) * self._per_second)
        self._at = now
        if (wait := max(0, (1 - self._level) / self._per_second)) <= patience:
            self._level -= 1
        return wait


class Buckets:
    """One for each key. The longest unused are forgotten."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._size = per_second, burst
        self._by_key: dict[str, Bucket] = {}

    def __getitem__(self, key: str) -> Bucket:
        self._by_key[key] = bucket = self._by_key.pop(key, None) or Bucket(*self._size)
        if len(self._by_key) > _MOST_KEYS:
            del self._by_key[next(iter(self._by_key))]
        return bucket
