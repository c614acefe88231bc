"""What an experiment needs: abilities of each role's node, and time."""

from hoplab.plan.radios import bluetooth_pairs, wifi_roles
from hoplab.spec.experiment import Experiment, Point

PASSING = frozenset({"mains", "battery", "radios-on", "radios-off"})
"""States that can change while an agent runs."""
OF_REAL_NODES = PASSING | {"wifi", "ibss", "802.11s", "bluetooth"}
"""Virtual nodes are excused from these."""
_SECONDS_PER_TRIAL = 2
_SECONDS_FOR_RADIOS = 10


def expected_seconds(experiment: Experiment) -> float:
    def trial(point: Point) -> float:
        slow = point.babel or (point.radio and point.radio.type != "existing")
        around = _SECONDS_PER_TRIAL + (_SECONDS_FOR_RADIOS if slow else 0)
        return around + sum(step.expected_seconds for step in point.measure)

    return sum(map(trial, experiment.points)) * experiment.most_repeats


def needs_of(experiment: Experiment) -> dict[str, set[str]]:
    needs: dict[str, set[str]] = {role: set() for role in experiment.nodes}
    for point in experiment.points:
        radio, pairs = point.radio, bluetooth_pairs(point)
        on_path, relayed = point.protocol.settings is not None, point.has_relays
        for role, needed in needs.items():
            for step in point.measure:
                needed |= step.abilities(role, on_path=on_path, relayed=relayed)
            needed |= {"babeld"} if point.babel else set()
            needed |= {"filter"} if pairs or (radio and radio.has_own_cell) else set()
        for role in {role for pair in pairs for role in pair}:
            needs[role].add("bluetooth")
        if radio and (radio.has_own_cell or radio.channel or radio.tx_power is not None):
            for role in wifi_roles(point, list(needs)):
                needs[role].add(radio.type if radio.has_own_cell else "wifi")
    return needs
