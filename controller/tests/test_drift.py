"""A benchmark tells drift from chance."""

import random

from hoplab.kinds.measurements.benchmark.operations import Operation


def timed(times):
    return Operation.of(times, None, scheme="x", operation="sign", size=None, metric="x")


def test_a_node_that_slows_down_has_drifted():
    row = timed([1 + step / 30 for step in range(30)])
    assert row.drifted and row.drift > 0.5


def test_times_that_vary_by_chance_have_not():
    chance = random.Random(1)
    rows = [timed([chance.expovariate(1) for _ in range(30)]) for _ in range(100)]
    assert sum(abs(row.drift) > 0.25 for row in rows) > 30
    assert not any(row.drifted for row in rows)
