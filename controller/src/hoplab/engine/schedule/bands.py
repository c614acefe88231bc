"""The parts of the spectrum that a run takes up in a room."""

from typing import NamedTuple

from hoplab.engine.plan.radios import bluetooth_pairs, wifi_roles
from hoplab.experiment.experiment import Experiment
from hoplab.kinds.radios import Radio


class Band(NamedTuple):
    """From `low` up to, but without, `high` megahertz."""

    low: int
    high: int

    @property
    def is_bluetooth(self) -> bool:
        return self == BLUETOOTH

    def __str__(self) -> str:
        names = {BLUETOOTH: "Bluetooth's band", ANY_WIFI: "Wi-Fi on an unstated channel"}
        return names.get(self, f"{self.low} to {self.high} MHz")


BLUETOOTH = Band(2400, 2484)
ANY_WIFI = Band(2400, 7125)


class BandClaim(NamedTuple):
    room: str
    band: Band

    def collides(self, other: "BandClaim") -> bool:
        apart = self.band.high <= other.band.low or other.band.high <= self.band.low
        return self.room == other.room and not apart


MACHINE = BandClaim(" virtual", Band(0, 1))
"""Virtual nodes share one machine's cores: two runs at once would measure each other."""


def _wifi(radio: Radio | None) -> Band:
    if not radio or not (centre := radio.megahertz):
        return ANY_WIFI
    half = 11 if centre < 5000 else 10
    return Band(centre - half, centre + half)


def bands_of(experiment: Experiment) -> dict[str, set[Band]]:
    bands: dict[str, set[Band]] = {role: set() for role in experiment.nodes}
    for point in experiment.points:
        # A node by itself, as in a benchmark, has nobody to talk to.
        for role in wifi_roles(point, list(bands)) if len(bands) > 1 else []:
            bands[role].add(_wifi(point.radio))
        for role in {role for pair in bluetooth_pairs(point) for role in pair}:
            bands[role].add(BLUETOOTH)
    return bands
