"""The parts of the spectrum that a run takes up in a room."""

from typing import NamedTuple

from hoplab.experiment.experiment import Experiment
from hoplab.kinds.radios import DRIVERS
from hoplab.kinds.radios.base import Band


class BandClaim(NamedTuple):
    room: str
    band: Band

    def collides(self, other: "BandClaim") -> bool:
        apart = self.band.high <= other.band.low or other.band.high <= self.band.low
        return self.room == other.room and not apart


MACHINE = BandClaim(" virtual", Band(0, 1))
"""Virtual nodes share one machine's cores: two runs at once would measure each other."""


def bands_of(experiment: Experiment) -> dict[str, set[Band]]:
    bands: dict[str, set[Band]] = {role: set() for role in experiment.nodes}
    for point in experiment.points:
        # A node by itself, as in a benchmark, has nobody to talk to.
        for use in point.radio_uses(bands) if len(bands) > 1 else []:
            for role in use.roles:
                bands[role].add(use.kind.band(use.keys))
    return bands


def describe_band(band: Band) -> str:
    titles = {driver.band: driver.band_title for driver in DRIVERS.values()}
    return titles.get(band, f"{band.low} to {band.high} MHz")


def is_of_another_radio(band: Band) -> bool:
    """A node occupies it even if its own interface is a cable."""
    return any(band == driver.band for driver in DRIVERS.values() if not driver.own_interface)
