"""No command, flag, route, field, key, metric or Python name of a release goes away."""

from pathlib import Path

import hoplab.analysis.result
import hoplab.sdk
from tests.releases.public_names import RESULTS, public_names


def test_every_released_name_is_still_there():
    lists = Path(__file__).parent.glob("*.txt")
    released = {name for each in lists for name in each.read_text().splitlines()}
    assert "flag hoplab run --set" in released
    assert sorted(released - public_names()) == []


def test_the_types_of_results_are_in_the_sdk_and_where_they_were():
    for name in RESULTS:
        assert name in hoplab.sdk.__all__
        assert getattr(hoplab.sdk, name) is getattr(hoplab.analysis.result, name)
