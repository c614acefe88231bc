"""The links that moving nodes have."""

from collections.abc import Mapping

import numpy as np

from hoplab.model import limits
from hoplab.model.mobility.section import Track
from hoplab.model.schedule import TICK_MS, LinkSchedule

_DISTANCES_AT_ONCE = 1_000_000


def links_of(tracks: Mapping[str, Track], reach: float, seconds: float) -> LinkSchedule:
    """Raises ValueError if there are too many changes."""
    ones, others = np.triu_indices(len(tracks), 1)
    columns = [np.array(track).T for track in tracks.values()]
    moving = min(seconds, max(times[-1] for times, _, _ in columns))
    ticks = np.arange(int(moving * 1000) // TICK_MS + 2) * TICK_MS

    def beyond_reach(ms: np.ndarray) -> np.ndarray:
        """Metres, by time and pair."""
        x, y = (
            np.array([np.interp(ms / 1000, c[0], c[axis]) for c in columns]).T for axis in (1, 2)
        )
        squares = (x[:, ones] - x[:, others]) ** 2 + (y[:, ones] - y[:, others]) ** 2
        return np.asarray(np.sqrt(squares) - reach)

    [start], changes = beyond_reach(ticks[:1]) <= 0, list[tuple[int, int, int]]()
    stride = _DISTANCES_AT_ONCE // max(len(ones), 1) + 1
    for first in range(0, len(ticks) - 1, stride):
        part = ticks[first : first + stride + 1]
        beyond = beyond_reach(part)
        when, pair = np.nonzero((beyond[1:] <= 0) != (beyond[:-1] <= 0))
        # On the ticks themselves, changes would be late, and fall in step with periodic traffic.
        before, after = beyond[when, pair], beyond[when + 1, pair]
        ms = part[when] + np.clip(np.rint(TICK_MS * before / (before - after)), 1, TICK_MS).astype(
            int
        )
        changes += sorted(zip(ms.tolist(), ones[pair].tolist(), others[pair].tolist(), strict=True))
        if len(changes) > limits.LINK_CHANGES:
            fix = "Use fewer or slower nodes, or a shorter time"
            raise ValueError(f"links change over {limits.LINK_CHANGES:,} times, the limit. {fix}.")
    links = list(zip(ones[start].tolist(), others[start].tolist(), strict=True))
    return LinkSchedule(tuple(tracks), links, changes)
